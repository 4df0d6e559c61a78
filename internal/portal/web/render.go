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
	// Notice says what has just been done. Refusal and Faults say why a form was refused.
	Notice, Refusal string
	Faults          []fieldError
}

// live tells the script how to keep a page up to date. The zero value means a static page.
type live struct {
	// Source is the URL to fetch again. The result replaces the page if its State differs.
	Source, State string
	// Stream is the URL of a run's events. If it is empty, Source is polled.
	Stream string
}

// fieldError is a message about one input. ID is that of its control, if the page has one.
type fieldError struct{ ID, Label, Message, field string }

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

// Key returns a random request key, for a form that must not be carried out twice.
func (page) Key() string { return rand.Text() }

// navigationKey is all that the navigation depends on.
type navigationKey struct {
	Section string
	Admin   bool
}

// navigations caches the navigation's HTML by navigationKey. Rendering it is otherwise a tenth of a page's work.
var navigations sync.Map

// Navigation is the sidebar's links.
func (p *page) Navigation() (template.HTML, error) {
	from := navigationKey{p.Section, p.Caller.Admin}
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

func (req *pageRequest) render(name string, p page) error {
	p.Caller, p.CSRF, p.Notice = req.caller, req.csrf, notices[req.value("done")]
	if req.refused != nil {
		p.status, p.Refusal, p.Faults, p.Live = req.refused.Status, req.refused.Message, req.allFieldErrors(), live{}
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if err := req.pages()[name].ExecuteTemplate(buffer, "layout", &p); err != nil {
		return err
	}
	req.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	req.w.Header().Set("Content-Length", strconv.Itoa(buffer.Len()))
	req.w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = req.w.Write(buffer.Bytes())
	return nil
}

// allFieldErrors adds the refusal's messages for fields that have no control on the page.
func (req *pageRequest) allFieldErrors() []fieldError {
	all := req.fieldErrors
	for _, field := range slices.Sorted(maps.Keys(req.refused.Fields)) {
		if !slices.ContainsFunc(all, func(f fieldError) bool { return f.field == field }) {
			all = append(all, fieldError{Label: strings.TrimPrefix(field, model.ParameterField), Message: req.refused.Fields[field]})
		}
	}
	return all
}

// assetPaths maps each static file to a URL with a digest of its content, so that browsers may cache it for ever.
var assetPaths = sync.OnceValue(func() map[string]string {
	paths := map[string]string{}
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		paths[path.Base(name)] = "/" + name + "?v=" + digest(string(content))[:10]
	}
	return paths
})

func (req *pageRequest) asset() error {
	name := req.r.PathValue("file")
	current, has := assetPaths()[name]
	if !has {
		return errNoPage
	}
	// Allow caching only if the digest matches: during an upgrade, an old replica may be asked for the new file.
	if req.r.URL.RequestURI() == current {
		req.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(req.w, req.r, files, "static/"+name)
	return nil
}
