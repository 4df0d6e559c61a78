// Package signon signs people in through an OpenID Connect provider, by the authorization code flow with PKCE.
package signon

import (
	"context"
	"fmt"
	"log/slog"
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

	groupsScope    = "groups"
	requestTimeout = 15 * time.Second
)

// Provider is the portal's registration with one issuer.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// PortalURL has no slash at the end.
	PortalURL string
	// Scopes are requested beside openid. The default is profile and email, and groups if the issuer lists it.
	Scopes []string
	// GroupsClaim lists a person's groups. Dots lead into nested claims, as in realm_access.roles.
	GroupsClaim string

	mu         sync.Mutex
	discovered *oidc.Provider
}

// discover reads the issuer's metadata at the first sign-in, so that an issuer that is down does not keep the portal from
// starting.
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
		scopes = []string{"profile", "email"}
		// Some issuers refuse a scope that they do not know, and others give no groups without it.
		if offersGroupsScope(p.discovered) {
			scopes = append(scopes, groupsScope)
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

// Start redirects to the provider. Finish returns next unchecked, so the caller must check that it is a local path.
func (p *Provider) Start(w http.ResponseWriter, r *http.Request, next string) error {
	_, config, err := p.discover(r.Context())
	if err != nil {
		return err
	}
	f := p.beginFlow(w, r, next)
	http.Redirect(w, r, config.AuthCodeURL(f.state, oidc.Nonce(f.nonce), oauth2.S256ChallengeOption(f.verifier)), http.StatusSeeOther)
	return nil
}

// Finish checks the provider's answer at CallbackPath. Its error is a *model.Error, which may be shown.
// If the flow is known, next is returned even with an error.
func (p *Provider) Finish(w http.ResponseWriter, r *http.Request, log *slog.Logger) (identity auth.Identity, next string, err error) {
	answer := r.URL.Query()
	f, known := p.endFlow(w, r, answer.Get("state"))
	if !known {
		return identity, "", ErrUnknownFlow
	}
	if identity, err = p.identify(withClient(r.Context()), f, answer, log); err != nil {
		log.Warn("a single sign-on failed", "problem", err)
	}
	return identity, f.next, err
}

func (p *Provider) identify(ctx context.Context, f flow, answer url.Values, log *slog.Logger) (identity auth.Identity, err error) {
	if answer.Has("error") {
		return identity, authorizationFailure(answer)
	}
	provider, config, err := p.discover(ctx)
	if err != nil {
		return identity, failure(http.StatusBadGateway, "%v", err)
	}
	tokens, err := exchange(ctx, *config, answer.Get("code"), f.verifier)
	if err != nil {
		return identity, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	said := providerClaims{groupsClaim: p.GroupsClaim, lacksScope: lacksGroupsScope(provider, config, tokens)}
	if err == nil {
		err = token.Claims(&said.idToken)
	}
	if err != nil {
		return identity, failure(http.StatusUnauthorized, "the sign-on provider's answer is not valid: %v", err)
	}
	if token.Nonce != f.nonce || token.Subject == "" {
		return identity, failure(http.StatusUnauthorized, "the sign-on provider's answer is for another sign-in")
	}
	// A provider may keep the claims of every scope for its userinfo endpoint (OpenID Connect Core, 5.4).
	if said.needsUserinfo() && provider.UserInfoEndpoint() != "" {
		if said.userinfo, err = readUserinfo(ctx, provider, tokens, token.Subject); err != nil {
			said.userinfoFailed = true
			log.Warn("the sign-on provider's userinfo endpoint failed", "subject", token.Subject, "problem", err)
		}
	}
	// Use the configured issuer, since Google's tokens name theirs in two ways.
	identity = said.identity(p.Issuer, token.Subject)
	if len(identity.Groups) == 0 {
		why, advice := said.whyNoGroups()
		log.Warn("a sign-on found no groups", "subject", token.Subject, "why", why, "advice", advice)
	}
	return identity, nil
}

// readUserinfo calls the userinfo endpoint. Its error is safe to log.
func readUserinfo(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, subject string) (found claims, err error) {
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		// The error has the body of the answer, which may quote the access token.
		return nil, fmt.Errorf("%.200s", strings.ReplaceAll(err.Error(), tokens.AccessToken, "[secret]"))
	}
	// Core, 5.3.2, forbids any use of an answer that is about another subject.
	if info.Subject != subject {
		return nil, fmt.Errorf("it answered for the subject %.80q", info.Subject)
	}
	err = info.Claims(&found)
	return found, err
}

func offersGroupsScope(provider *oidc.Provider) bool {
	var metadata struct {
		Scopes []string `json:"scopes_supported"`
	}
	return provider.Claims(&metadata) == nil && slices.Contains(metadata.Scopes, groupsScope)
}

// lacksGroupsScope reports whether the provider has such a scope, or was asked for it, and this sign-on did not get it.
func lacksGroupsScope(provider *oidc.Provider, config *oauth2.Config, tokens *oauth2.Token) bool {
	granted := config.Scopes
	// A provider must name the scopes only if they differ from those asked for (RFC 6749, 5.1).
	if named, _ := tokens.Extra("scope").(string); named != "" {
		granted = strings.Fields(named)
	}
	return !slices.Contains(granted, groupsScope) && (offersGroupsScope(provider) || slices.Contains(config.Scopes, groupsScope))
}
