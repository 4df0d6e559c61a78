package web

import (
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/signon"
)

// cookieName includes the portal's port, since a browser shares a host's cookies among all of its ports.
func (req *pageRequest) cookieName() string {
	address, err := url.Parse(req.portal.URL())
	if err != nil || address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback() {
		// A portal on loopback may be reached through a forwarded port, as in a container, and only the request has that port.
		address = &url.URL{Host: req.r.Host}
	}
	name := strings.TrimSuffix("stackyard_session_"+address.Port(), "_")
	if req.secure {
		// The prefix keeps a sibling domain from setting the cookie.
		return "__Host-" + name
	}
	return name
}

func (req *pageRequest) cookie(secret string) *http.Cookie {
	// Lax lets a link in a chat message open signed in.
	return &http.Cookie{Name: req.cookieName(), Value: secret, Path: "/", HttpOnly: true, Secure: req.secure, SameSite: http.SameSiteLaxMode}
}

// sessionSecret returns "" if the browser has no session cookie.
func (req *pageRequest) sessionSecret() string {
	cookie, err := req.r.Cookie(req.cookieName())
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (req *pageRequest) identify() (err error) {
	secret := req.sessionSecret()
	if secret == "" {
		return auth.ErrSignedOut
	}
	req.csrf = digest("csrf " + secret)
	req.caller, err = req.portal.Auth.CallerOfSession(req.ctx, secret)
	return err
}

// requireSession wraps a handler to require a session and, for a POST, that session's CSRF token.
func requireSession(serve func(*pageRequest) error) func(*pageRequest) error {
	return func(req *pageRequest) error {
		if err := req.identify(); err != nil {
			return err
		}
		if req.r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(req.r.PostForm.Get("csrf")), []byte(req.csrf)) != 1 {
			return errForgery
		}
		return serve(req)
	}
}

// ownPath prevents open redirects: it returns "/" for anything that a browser could take for another site.
func ownPath(path string) string {
	isOdd := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.ContainsFunc(path, isOdd) {
		return "/"
	}
	return path
}

// signInPath leads back to the page that was asked for, or that a form was sent from.
func (req *pageRequest) signInPath() string {
	next := req.r.URL.RequestURI()
	if req.r.Method == http.MethodPost {
		if from, err := url.Parse(req.r.Referer()); err == nil {
			next = from.RequestURI()
		}
	}
	if next = ownPath(next); next == "/" {
		return "/signin"
	}
	return "/signin?" + url.Values{"next": {next}}.Encode()
}

// signInPage only shows a sign-in link's token in a form, and posting the form uses it up.
// Chat programs and mail scanners fetch links too.
func (req *pageRequest) signInPage() error {
	next := ownPath(req.value("next"))
	if err := req.identify(); err == nil && req.refused == nil {
		return req.redirect(next)
	} else if err != nil && !errors.Is(err, auth.ErrSignedOut) {
		return err
	}
	req.caller = nil
	data := struct {
		Next, Link     string
		SignOn, AtOnce bool
	}{Next: next, SignOn: req.SignOn != nil}
	if req.refused == nil {
		// Submit the form automatically only if the user opened the link directly.
		// Another site must not sign someone in with a token of its own choosing.
		data.Link, data.AtOnce = req.value("token"), req.r.Header.Get("Sec-Fetch-Site") == "none"
	}
	return req.render("signin", page{Title: "Sign in", Data: data})
}

func (req *pageRequest) signIn() error {
	token := strings.TrimSpace(req.r.PostForm.Get("token"))
	if _, ofLink, isLink := strings.Cut(token, "/signin?token="); isLink {
		token = ofLink
	}
	session, err := req.portal.Auth.SignIn(req.ctx, token, req.r.RemoteAddr)
	return req.startSession(session, err, req.value("next"))
}

func (req *pageRequest) startSession(session auth.Session, err error, next string) error {
	if err == nil {
		cookie := req.cookie(session.Secret)
		cookie.Expires = session.ExpiresAt
		http.SetCookie(req.w, cookie)
	}
	return req.redirectOrShowAgain(err, ownPath(next), req.signInPage)
}

func (req *pageRequest) startSignOn() error {
	if req.SignOn == nil {
		return errNoPage
	}
	if err := req.SignOn.Start(req.w, req.r, ownPath(req.value("next"))); err != nil {
		req.Log.Warn("starting a single sign-on", "error", err)
		req.refused = &model.Error{Status: http.StatusBadGateway, Message: "The sign-on provider cannot be reached. Try again, or tell the platform team."}
		return req.signInPage()
	}
	return nil
}

func (req *pageRequest) finishSignOn() error {
	if req.SignOn == nil {
		return errNoPage
	}
	identity, next, err := req.SignOn.Finish(req.w, req.r, req.Log)
	if errors.Is(err, signon.ErrUnknownFlow) && req.identify() == nil {
		// The browser has gone back to the callback of a sign-in that already worked.
		return req.redirect("/")
	}
	// If signing on fails, the next try still leads to the page that was asked for.
	req.r.Form.Set("next", next)
	var session auth.Session
	if err == nil {
		session, err = req.portal.Auth.SignOn(req.ctx, identity, req.sessionSecret())
	}
	return req.startSession(session, err, next)
}

func (req *pageRequest) signOut() error {
	if err := req.portal.Auth.SignOut(req.ctx, req.caller); err != nil {
		return err
	}
	cookie := req.cookie("")
	cookie.MaxAge = -1
	http.SetCookie(req.w, cookie)
	return req.redirect("/signin?done=signed-out")
}
