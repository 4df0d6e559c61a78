package signon

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

const (
	cookiePrefix = "stackyard_signon_"
	// cookiePath covers the start of a flow as well as its callback, so that a new flow can delete old cookies.
	cookiePath   = "/signin"
	flowLifetime = time.Hour
	// maxFlows keeps abandoned flows from growing a request's headers until a proxy refuses them.
	maxFlows = 8
	// maxNextBytes leaves a cookie under the 4096 bytes at which a browser drops it.
	maxNextBytes = 3000
)

// flow is one sign-in in progress. It is kept in a cookie, so that any replica can finish it.
// The cookie's name includes the OAuth state, so that each tab has its own.
type flow struct{ state, nonce, verifier, next string }

func (p *Provider) beginFlow(w http.ResponseWriter, r *http.Request, next string) flow {
	// A browser sends its oldest cookies first.
	open := slices.DeleteFunc(r.Cookies(), func(cookie *http.Cookie) bool { return !strings.HasPrefix(cookie.Name, cookiePrefix) })
	for _, cookie := range open[:max(0, len(open)+1-maxFlows)] {
		p.setCookie(w, cookie.Name, "", -time.Second)
	}
	if len(url.QueryEscape(next)) > maxNextBytes {
		next = ""
	}
	f := flow{state: rand.Text(), nonce: rand.Text(), verifier: oauth2.GenerateVerifier(), next: next}
	p.setCookie(w, cookiePrefix+f.state, url.Values{"nonce": {f.nonce}, "verifier": {f.verifier}, "next": {f.next}}.Encode(), flowLifetime)
	return f
}

// endFlow reads and deletes the cookie of the flow with this OAuth state.
func (p *Provider) endFlow(w http.ResponseWriter, r *http.Request, state string) (flow, bool) {
	cookie, err := r.Cookie(cookiePrefix + state)
	if err != nil {
		return flow{}, false
	}
	p.setCookie(w, cookie.Name, "", -time.Second)
	kept, _ := url.ParseQuery(cookie.Value)
	return flow{state: state, nonce: kept.Get("nonce"), verifier: kept.Get("verifier"), next: kept.Get("next")}, kept.Get("nonce") != ""
}

func (p *Provider) setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: cookiePath, MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(p.PortalURL, "https:"),
	})
}
