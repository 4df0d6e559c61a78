package web

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"embed"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

//go:embed pages parts static
var files embed.FS

// page is what every template is given.
type page struct {
	Title string
	// Section is the entry of the navigation to mark.
	Section string
	Live    live
	Data    any
	status  int

	Caller *auth.Caller
	CSRF   string
	// Notice says what has just been done, and Refusal and Faults why it has not.
	Notice, Refusal string
	Faults          []fault
}

// live tells the script how to keep a page up to date. The zero value is for one that stands still.
type live struct {
	// Source is fetched again, and shown if its State differs.
	Source, State string
	// Stream has a run's events. Without one, Source is polled.
	Stream string
}

// fault is a message about one input. ID is that of its control, if the page has one.
type fault struct{ ID, Label, Message, field string }

// notices are chosen by the query's "done", so that a link cannot put words of its own on a page.
var notices = map[string]string{
	"protected": "It is protected now.", "unprotected": "Its protection is lifted.",
	"shared": "That team can now link to it.", "unshared": "That team can no longer link to it.",
	"signed-out":  "You have signed out.",
	"extended":    "The expiry has been put off.",
	"limited":     "The expiry has been put off, but by less than you asked: its target allows no more.",
	"transferred": "The instance now belongs to the other team.",
	"forgotten":   "The portal has forgotten the instance. Its stack and its resources are as they were.",
	"revoked":     "The token has been revoked.",
}

// Key is for a form that must not be carried out twice.
func (page) Key() string { return rand.Text() }

// vantage is all that the navigation depends on.
type vantage struct {
	Section string
	Admin   bool
}

// navigations has the markup of each vantage, which would otherwise be a tenth of a page's work.
var navigations sync.Map

// Navigation is the sidebar's links.
func (p *page) Navigation() (template.HTML, error) {
	from := vantage{p.Section, p.Caller.Admin}
	if known, has := navigations.Load(from); has {
		return known.(template.HTML), nil
	}
	var markup strings.Builder
	if err := parts().ExecuteTemplate(&markup, "navigation", from); err != nil {
		return "", err
	}
	navigations.Store(from, template.HTML(markup.String()))
	return template.HTML(markup.String()), nil
}

// parts are parsed on first use, since every command of the binary starts with this package linked in.
var parts = sync.OnceValue(func() *template.Template { return parseParts(time.Now) })

func parseParts(now func() time.Time) *template.Template {
	relative := template.FuncMap{"ago": func(t time.Time) template.HTML { return ago(t, now()) }}
	return template.Must(template.New("").Funcs(functions).Funcs(relative).ParseFS(files, "parts/*.html"))
}

func parsePages(now func() time.Time) map[string]*template.Template {
	parsed, shared := map[string]*template.Template{}, parseParts(now)
	names, _ := fs.Glob(files, "pages/*.html")
	for _, name := range names {
		parsed[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return parsed
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (v *visit) render(name string, p page) error {
	p.Caller, p.CSRF, p.Notice = v.caller, v.csrf, notices[v.value("done")]
	if v.refused != nil {
		p.status, p.Refusal, p.Faults, p.Live = v.refused.Status, v.refused.Message, v.allFaults(), live{}
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if err := v.pages()[name].ExecuteTemplate(buffer, "layout", &p); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Content-Length", strconv.Itoa(buffer.Len()))
	v.w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = v.w.Write(buffer.Bytes())
	return nil
}

// allFaults adds the messages for which the page has no control.
func (v *visit) allFaults() []fault {
	faults := v.faults
	for _, field := range slices.Sorted(maps.Keys(v.refused.Fields)) {
		if !slices.ContainsFunc(faults, func(f fault) bool { return f.field == field }) {
			faults = append(faults, fault{Label: strings.TrimPrefix(field, model.ParameterField), Message: v.refused.Fields[field]})
		}
	}
	return faults
}

// assetPaths change with their content, so that browsers may keep them for ever.
var assetPaths = sync.OnceValue(func() map[string]string {
	paths := map[string]string{}
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		paths[path.Base(name)] = "/" + name + "?v=" + digest(string(content))[:10]
	}
	return paths
})

func (v *visit) asset() error {
	name := v.r.PathValue("file")
	current, has := assetPaths()[name]
	if !has {
		return errNoPage
	}
	// While replicas are being upgraded, an old one may be asked for the new file.
	if v.r.URL.RequestURI() == current {
		v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(v.w, v.r, files, "static/"+name)
	return nil
}
