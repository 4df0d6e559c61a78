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

// cookieName has the portal's port, since a browser shares a host's cookies among all of its ports.
func (v *visit) cookieName() string {
	address, err := url.Parse(v.portal.URL())
	if err != nil || address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback() {
		// Such a portal may be reached through a forwarded port, as in a container, which only the request knows.
		address = &url.URL{Host: v.r.Host}
	}
	name := strings.TrimSuffix("stackyard_session_"+address.Port(), "_")
	if v.secure {
		// The prefix keeps a sibling domain from setting it.
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(secret string) *http.Cookie {
	// Lax lets a link in a chat message open signed in.
	return &http.Cookie{Name: v.cookieName(), Value: secret, Path: "/", HttpOnly: true, Secure: v.secure, SameSite: http.SameSiteLaxMode}
}

// sessionSecret is "" for a browser that has none.
func (v *visit) sessionSecret() string {
	cookie, err := v.r.Cookie(v.cookieName())
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (v *visit) identify() (err error) {
	secret := v.sessionSecret()
	if secret == "" {
		return auth.ErrSignedOut
	}
	v.csrf = digest("csrf " + secret)
	v.caller, err = v.portal.People.CallerOfSession(v.ctx, secret)
	return err
}

// guarded requires a session and, of a form, that session's token.
func guarded(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		if err := v.identify(); err != nil {
			return err
		}
		if v.r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(v.r.PostForm.Get("csrf")), []byte(v.csrf)) != 1 {
			return errForgery
		}
		return serve(v)
	}
}

// ownPath gives "/" for anything that a browser could take for another site.
func ownPath(path string) string {
	isOdd := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.ContainsFunc(path, isOdd) {
		return "/"
	}
	return path
}

// signInPath leads back to the page that was asked for, or that a form was sent from.
func (v *visit) signInPath() string {
	next := v.r.URL.RequestURI()
	if v.r.Method == http.MethodPost {
		if from, err := url.Parse(v.r.Referer()); err == nil {
			next = from.RequestURI()
		}
	}
	if next = ownPath(next); next == "/" {
		return "/signin"
	}
	return "/signin?" + url.Values{"next": {next}}.Encode()
}

// signInPage does not use a link up, since chat programs and mail scanners fetch links too. Its form does.
func (v *visit) signInPage() error {
	next := ownPath(v.value("next"))
	if err := v.identify(); err == nil && v.refused == nil {
		return v.redirect(next)
	} else if err != nil && !errors.Is(err, auth.ErrSignedOut) {
		return err
	}
	v.caller = nil
	data := struct {
		Next, Link     string
		SignOn, AtOnce bool
	}{Next: next, SignOn: v.SignOn != nil}
	if v.refused == nil {
		// Another site must not sign someone in, unasked, with a token of its own choosing.
		data.Link, data.AtOnce = v.value("token"), v.r.Header.Get("Sec-Fetch-Site") == "none"
	}
	return v.render("signin", page{Title: "Sign in", Data: data})
}

func (v *visit) signIn() error {
	token := strings.TrimSpace(v.r.PostForm.Get("token"))
	if _, ofLink, isLink := strings.Cut(token, "/signin?token="); isLink {
		token = ofLink
	}
	session, err := v.portal.People.SignIn(v.ctx, token, v.r.RemoteAddr)
	return v.enter(session, err, v.value("next"))
}

func (v *visit) enter(session auth.Session, err error, next string) error {
	if err == nil {
		cookie := v.cookie(session.Secret)
		cookie.Expires = session.ExpiresAt
		http.SetCookie(v.w, cookie)
	}
	return v.proceed(err, ownPath(next), v.signInPage)
}

func (v *visit) startSignOn() error {
	if v.SignOn == nil {
		return errNoPage
	}
	if err := v.SignOn.Start(v.w, v.r, ownPath(v.value("next"))); err != nil {
		v.Log.Warn("starting a single sign-on", "error", err)
		v.refused = &model.Error{Status: http.StatusBadGateway, Message: "The sign-on provider cannot be reached. Try again, or tell the platform team."}
		return v.signInPage()
	}
	return nil
}

func (v *visit) finishSignOn() error {
	if v.SignOn == nil {
		return errNoPage
	}
	identity, next, err := v.SignOn.Finish(v.w, v.r, v.Log)
	if errors.Is(err, signon.ErrUnknownFlow) && v.identify() == nil {
		// The browser has gone back to a sign-on that worked.
		return v.redirect("/")
	}
	// If this fails, the next try leads to the same page.
	v.r.Form.Set("next", next)
	var session auth.Session
	if err == nil {
		session, err = v.portal.People.SignOn(v.ctx, identity, v.sessionSecret())
	}
	return v.enter(session, err, next)
}

func (v *visit) signOut() error {
	if err := v.portal.People.SignOut(v.ctx, v.caller); err != nil {
		return err
	}
	cookie := v.cookie("")
	cookie.MaxAge = -1
	http.SetCookie(v.w, cookie)
	return v.redirect("/signin?done=signed-out")
}
