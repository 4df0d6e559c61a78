// Package signon signs people in through an OpenID Connect provider, by the authorization code flow with PKCE.
package signon

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
)

const (
	// CallbackPath is where the provider sends people back to.
	CallbackPath = "/signin/callback"

	cookieName     = "stackyard_signon"
	flowLifetime   = 10 * time.Minute
	requestTimeout = 15 * time.Second
)

// Provider is the portal's registration with one issuer.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// PortalURL has no slash at the end.
	PortalURL string
	// Scopes are asked for beside openid. If empty, those of profile, email and groups that the issuer lists are.
	Scopes []string
	// GroupsClaim is the ID token's claim that lists a person's groups.
	GroupsClaim string

	mu         sync.Mutex
	discovered *oidc.Provider
}

// discover is put off until the first sign-in, so that an issuer that is down does not keep the portal from starting.
func (p *Provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.discovered == nil {
		discovered, err := oidc.NewProvider(withClient(ctx), p.Issuer)
		if err != nil {
			return nil, nil, fmt.Errorf("the sign-on provider cannot be reached: %w", err)
		}
		p.discovered = discovered
	}
	scopes := p.Scopes
	if len(scopes) == 0 {
		var metadata struct {
			Scopes []string `json:"scopes_supported"`
		}
		scopes = []string{"profile", "email"}
		// Some issuers refuse a scope that they do not know, and others give no groups without it.
		if p.discovered.Claims(&metadata) == nil && slices.Contains(metadata.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	return p.discovered, &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: p.discovered.Endpoint(),
		RedirectURL: p.PortalURL + CallbackPath, Scopes: append([]string{oidc.ScopeOpenID}, scopes...),
	}, nil
}

func withClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: requestTimeout})
}

// The flow's secrets are in a cookie, so that it may end at another replica than it began at.
func (p *Provider) setFlow(w http.ResponseWriter, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: CallbackPath, MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(p.PortalURL, "https:"),
	})
}

// Start redirects to the provider. Finish gives next back as it is: the caller checks that it is a path of its own.
func (p *Provider) Start(w http.ResponseWriter, r *http.Request, next string) error {
	_, config, err := p.discover(r.Context())
	if err != nil {
		return err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	p.setFlow(w, url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {next}}.Encode(), flowLifetime)
	http.Redirect(w, r, config.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), http.StatusSeeOther)
	return nil
}

// Finish checks the provider's answer at CallbackPath. Its errors may be shown.
func (p *Provider) Finish(w http.ResponseWriter, r *http.Request) (identity auth.Identity, next string, err error) {
	var flow url.Values
	if cookie, err := r.Cookie(cookieName); err == nil {
		flow, _ = url.ParseQuery(cookie.Value)
	}
	p.setFlow(w, "", -time.Second)
	answer := r.URL.Query()
	if flow.Get("state") == "" || subtle.ConstantTimeCompare([]byte(flow.Get("state")), []byte(answer.Get("state"))) != 1 {
		return identity, "", errors.New("this sign-in took too long, or was begun in another browser")
	}
	if answer.Has("error") {
		return identity, "", fmt.Errorf("the sign-on provider refused: %s", cmp.Or(answer.Get("error_description"), answer.Get("error")))
	}
	provider, config, err := p.discover(r.Context())
	if err != nil {
		return identity, "", err
	}
	ctx := withClient(r.Context())
	tokens, err := config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(flow.Get("verifier")))
	if refusal, is := errors.AsType[*oauth2.RetrieveError](err); is {
		// Its description may quote the client's secret.
		return identity, "", fmt.Errorf("the sign-on provider refused the portal (%s): check the client's ID and secret", cmp.Or(refusal.ErrorCode, refusal.Response.Status))
	} else if err != nil {
		return identity, "", fmt.Errorf("the sign-on provider cannot be reached: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return identity, "", fmt.Errorf("the sign-on provider's answer is not valid: %w", err)
	}
	if token.Nonce != flow.Get("nonce") || token.Subject == "" {
		return identity, "", errors.New("the sign-on provider's answer is for another sign-in")
	}
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return identity, "", err
	}
	return identify(token.Subject, claims, p.GroupsClaim), flow.Get("next"), nil
}

func identify(subject string, claims map[string]any, groupsClaim string) auth.Identity {
	text := func(claim string) string {
		value, _ := claims[claim].(string)
		return value
	}
	// People can often choose their own display name, so it is the last resort for an audit log.
	identity := auth.Identity{Subject: subject, Name: cmp.Or(text("email"), text("preferred_username"), text("name"), subject)}
	groups, _ := claims[groupsClaim].([]any)
	for _, group := range append(groups, claims[groupsClaim]) {
		if name, isText := group.(string); isText {
			identity.Groups = append(identity.Groups, name)
		}
	}
	return identity
}
