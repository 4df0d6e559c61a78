package web

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

var (
	errNoPage  = &model.Error{Status: http.StatusNotFound, Message: "There is no page at this address."}
	errForgery = &model.Error{
		Status:  http.StatusForbidden,
		Message: "This form came from another site, or from an earlier sign-in. Nothing was done. Load its page again, and send it from there.",
	}
)

// visit is one request.
type visit struct {
	*site
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context

	// caller is nil, and csrf empty, until someone is known to be signed in.
	caller *auth.Caller
	csrf   string
	// refused is why the form that was sent is being shown again, and faults are its messages that have found their controls.
	refused *model.Error
	faults  []fault
}

func (v *visit) readForm() error {
	if v.origins.Check(v.r) != nil {
		return errForgery
	}
	err := v.r.ParseForm()
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		return &model.Error{
			Status:  http.StatusRequestEntityTooLarge,
			Message: fmt.Sprintf("The form is larger than the limit of %d bytes. Go back, and shorten its longest value.", tooLarge.Limit),
		}
	}
	if err != nil || !v.isText() {
		return &model.Error{Status: http.StatusBadRequest, Message: "The address or the form holds something that is not text. Go back, and try again."}
	}
	return nil
}

// isText keeps what PostgreSQL refuses in text from reaching it. Parameters get a message at their own fields.
func (v *visit) isText() bool {
	valid := func(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }
	for name, values := range v.r.Form {
		if !isParameter(name) && !valid(strings.Join(values, " ")) {
			return false
		}
	}
	return valid(v.r.URL.Path)
}

func (v *visit) name() string { return v.r.PathValue("name") }

// id gives 0, which nothing has, for what is not a number.
func (v *visit) id() int64 {
	id, _ := strconv.ParseInt(v.r.PathValue("id"), 10, 64)
	return id
}

// value reads the form that was sent, or else the query.
func (v *visit) value(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

// number gives 0 for an absent value.
func (v *visit) number(name string) (int, error) {
	if v.value(name) == "" {
		return 0, nil
	}
	number, err := strconv.ParseInt(v.value(name), 10, 32)
	if err != nil || number < 0 {
		return 0, invalid(name, "Enter a whole number.")
	}
	return int(number), nil
}

// displace reads the waiting runs that a page said would lose their place.
func (v *visit) displace() (ids []int64) {
	for _, text := range v.r.PostForm["displace"] {
		if id, err := strconv.ParseInt(text, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// previewing is for a request that stops at its preview.
func (v *visit) previewing() model.Asking {
	return model.Asking{Preview: true, RequestKey: v.requestKey()}
}

// keepInHistory lets a browser show a form again as it was filled in, when someone goes back to it.
func (v *visit) keepInHistory() { v.w.Header().Set("Cache-Control", "private, no-cache") }

func invalid(field, message string) error {
	return &model.Error{Status: http.StatusUnprocessableEntity, Message: "Some values need correcting.", Fields: map[string]string{field: message}}
}

// requestKey is the same for a double click, but not for a form that someone went back to and changed.
func (v *visit) requestKey() string {
	if v.r.PostForm.Get("key") == "" {
		return ""
	}
	return digest(v.r.URL.Path + "?" + v.r.PostForm.Encode())
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func (v *visit) paging() model.Paging { return model.Paging{Cursor: v.value("cursor")} }

// pager links to the neighbours of a page of a list. Either may be empty.
type pager struct{ First, Next string }

func (v *visit) pager(next string) (links pager) {
	if v.value("cursor") != "" {
		links.First = v.linkWith(v.r.URL.Path, "")
	}
	if next != "" {
		links.Next = v.linkWith(v.r.URL.Path, next)
	}
	return links
}

// linkWith carries the present filters to a path.
func (v *visit) linkWith(path, cursor string) string {
	query := v.r.URL.Query()
	query.Del("done")
	if query.Del("cursor"); cursor != "" {
		query.Set("cursor", cursor)
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}

// proceed goes on to path or, if the request was refused, shows its page again with the reason.
func (v *visit) proceed(err error, path string, again func() error) error {
	if err == nil {
		return v.redirect(path)
	}
	refused, is := errors.AsType[*model.Error](err)
	if !is || refused.Status == http.StatusNotFound || errors.Is(err, auth.ErrSignedOut) {
		return err
	}
	v.refused = refused
	return again()
}

func (v *visit) attach(name, contentType string) {
	v.w.Header().Set("Content-Type", contentType)
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// abort breaks off a download that has begun, so that a part of it cannot pass for the whole.
func (v *visit) abort(err error) error {
	if err == nil {
		return nil
	}
	v.logFault(err)
	panic(http.ErrAbortHandler)
}

func (v *visit) logFault(err error) {
	if v.ctx.Err() == nil {
		v.Log.Error("serving a page", "route", v.r.Pattern, "error", err)
	}
}

var errorTitles = map[int]string{
	http.StatusForbidden:             "Not allowed",
	http.StatusNotFound:              "Not found",
	http.StatusInternalServerError:   "Something went wrong",
	http.StatusRequestEntityTooLarge: "Too large",
	http.StatusFailedDependency:      "Not available just now",
}

func (v *visit) fail(err error) {
	if errors.Is(err, auth.ErrSignedOut) {
		_ = v.redirect(v.signInPath())
		return
	}
	refused, is := errors.AsType[*model.Error](err)
	if !is {
		v.logFault(err)
		refused = &model.Error{Status: http.StatusInternalServerError, Message: "The portal failed, and its log says why. Try again, or tell the platform team."}
	}
	title, has := errorTitles[refused.Status]
	if !has {
		title = "That cannot be done"
	}
	// What follows is advice for the command line.
	message, _, _ := strings.Cut(refused.Error(), " `stackyard ")
	v.refused, v.faults = nil, nil
	if v.caller == nil {
		// A form is refused before anyone looks at who sent it.
		_ = v.identify()
	}
	if err := v.render("error", page{Title: title, status: refused.Status, Data: struct {
		Status  int
		Message string
	}{refused.Status, message}}); err != nil {
		v.logFault(err)
		http.Error(v.w, message, refused.Status)
	}
}

func instancePath(name string) string { return "/instances/" + url.PathEscape(name) }

func runPath(id int64) string { return "/runs/" + strconv.FormatInt(id, 10) }

func rolloutPath(id int64) string { return "/rollouts/" + strconv.FormatInt(id, 10) }
