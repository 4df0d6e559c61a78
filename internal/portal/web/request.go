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

// pageRequest is one HTTP request to the pages, with its response writer and its caller.
type pageRequest struct {
	*site
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context

	// caller is nil, and csrf empty, until someone is known to be signed in.
	caller *auth.Caller
	csrf   string
	// refused is why the posted form is being shown again. fieldErrors are those of its messages that a control has shown
	// so far.
	refused     *model.Error
	fieldErrors []fieldError
}

func (req *pageRequest) readForm() error {
	if req.origins.Check(req.r) != nil {
		return errForgery
	}
	err := req.r.ParseForm()
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		return &model.Error{
			Status:  http.StatusRequestEntityTooLarge,
			Message: fmt.Sprintf("The form is larger than the limit of %d bytes. Go back, and shorten its longest value.", tooLarge.Limit),
		}
	}
	if err != nil || !req.isText() {
		return &model.Error{Status: http.StatusBadRequest, Message: "The address or the form holds something that is not text. Go back, and try again."}
	}
	return nil
}

// isText reports whether the path and the form are valid UTF-8 with no NUL, as PostgreSQL needs.
// It skips parameters, which are checked later and get a message at their own fields.
func (req *pageRequest) isText() bool {
	valid := func(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }
	for name, values := range req.r.Form {
		if !isParameter(name) && !valid(strings.Join(values, " ")) {
			return false
		}
	}
	return valid(req.r.URL.Path)
}

func (req *pageRequest) name() string { return req.r.PathValue("name") }

// id returns the ID in the path. For text that is not a number it returns 0, which no record has.
func (req *pageRequest) id() int64 {
	id, _ := strconv.ParseInt(req.r.PathValue("id"), 10, 64)
	return id
}

// value reads the form that was sent, or else the query.
func (req *pageRequest) value(name string) string { return strings.TrimSpace(req.r.Form.Get(name)) }

// number gives 0 for an absent value.
func (req *pageRequest) number(name string) (int, error) {
	if req.value(name) == "" {
		return 0, nil
	}
	number, err := strconv.ParseInt(req.value(name), 10, 32)
	if err != nil || number < 0 {
		return 0, model.Invalid(name, "Enter a whole number.")
	}
	return int(number), nil
}

// displace reads the IDs of the waiting runs that the user agreed to supersede.
func (req *pageRequest) displace() (ids []int64) {
	for _, text := range req.r.PostForm["displace"] {
		if id, err := strconv.ParseInt(text, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// previewOptions are the options of a request that stops at its preview.
func (req *pageRequest) previewOptions() model.RequestOptions {
	return model.RequestOptions{Preview: true, RequestKey: req.requestKey()}
}

// keepInHistory lets a browser show a form again as it was filled in, when someone goes back to it.
func (req *pageRequest) keepInHistory() { req.w.Header().Set("Cache-Control", "private, no-cache") }

// requestKey is a digest of the whole form.
// So it is the same for a double click, and differs for a form that someone went back to and changed.
func (req *pageRequest) requestKey() string {
	if req.r.PostForm.Get("key") == "" {
		return ""
	}
	return digest(req.r.URL.Path + "?" + req.r.PostForm.Encode())
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func (req *pageRequest) paging() model.Paging { return model.Paging{Cursor: req.value("cursor")} }

// pager has the links to the first and the next page of a list. Either may be empty.
type pager struct{ First, Next string }

func (req *pageRequest) pager(next string) (links pager) {
	if req.value("cursor") != "" {
		links.First = req.linkWith(req.r.URL.Path, "")
	}
	if next != "" {
		links.Next = req.linkWith(req.r.URL.Path, next)
	}
	return links
}

// linkWith returns a link to path with the current filters, and with cursor unless that is empty.
func (req *pageRequest) linkWith(path, cursor string) string {
	query := req.r.URL.Query()
	query.Del("done")
	if query.Del("cursor"); cursor != "" {
		query.Set("cursor", cursor)
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

func (req *pageRequest) redirect(path string) error {
	http.Redirect(req.w, req.r, path, http.StatusSeeOther)
	return nil
}

// redirectOrShowAgain redirects to path if err is nil. If err is a refusal, it calls again to show the form with the reason.
func (req *pageRequest) redirectOrShowAgain(err error, path string, again func() error) error {
	if err == nil {
		return req.redirect(path)
	}
	refused, is := errors.AsType[*model.Error](err)
	if !is || refused.Status == http.StatusNotFound || errors.Is(err, auth.ErrSignedOut) {
		return err
	}
	req.refused = refused
	return again()
}

func (req *pageRequest) attach(name, contentType string) {
	req.w.Header().Set("Content-Type", contentType)
	req.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// abort breaks off a download that has begun, so that a part of it cannot pass for the whole.
func (req *pageRequest) abort(err error) error {
	if err == nil {
		return nil
	}
	req.logError(err)
	panic(http.ErrAbortHandler)
}

func (req *pageRequest) logError(err error) {
	if req.ctx.Err() == nil {
		req.Log.Error("serving a page", "route", req.r.Pattern, "error", err)
	}
}

var errorTitles = map[int]string{
	http.StatusForbidden:             "Not allowed",
	http.StatusNotFound:              "Not found",
	http.StatusInternalServerError:   "Something went wrong",
	http.StatusRequestEntityTooLarge: "Too large",
	http.StatusFailedDependency:      "Not available just now",
}

func (req *pageRequest) fail(err error) {
	if errors.Is(err, auth.ErrSignedOut) {
		_ = req.redirect(req.signInPath())
		return
	}
	refused, is := errors.AsType[*model.Error](err)
	if !is {
		req.logError(err)
		refused = &model.Error{Status: http.StatusInternalServerError, Message: "The portal failed, and its log says why. Try again, or tell the platform team."}
	}
	title, has := errorTitles[refused.Status]
	if !has {
		title = "That cannot be done"
	}
	// Cut off any advice to run a command, which is for the command line.
	message, _, _ := strings.Cut(refused.Error(), " `stackyard ")
	req.refused, req.fieldErrors = nil, nil
	if req.caller == nil {
		// readForm can fail before the session is read. Read it now, so that the error page has the navigation.
		_ = req.identify()
	}
	if err := req.render("error", page{Title: title, status: refused.Status, Data: struct {
		Status  int
		Message string
	}{refused.Status, message}}); err != nil {
		req.logError(err)
		http.Error(req.w, message, refused.Status)
	}
}

func instancePath(name string) string { return "/instances/" + url.PathEscape(name) }

func runPath(id int64) string { return "/runs/" + strconv.FormatInt(id, 10) }

func rolloutPath(id int64) string { return "/rollouts/" + strconv.FormatInt(id, 10) }
