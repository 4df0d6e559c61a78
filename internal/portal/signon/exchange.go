package signon

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/oauth2"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// ErrUnknownFlow means that the browser has no sign-on in progress that the answer belongs to.
var ErrUnknownFlow = failure(http.StatusUnauthorized, "this sign-in took too long, or was begun in another browser")

func failure(status int, format string, args ...any) error {
	return model.Refusal(status, "You were not signed in: "+format+".", args...)
}

func outage(detail string) error {
	return failure(http.StatusBadGateway, "the sign-on provider is failing (%s). Try again in a moment", detail)
}

// authorizationFailure converts the error with which the provider redirected the browser back (RFC 6749, 4.1.2.1).
func authorizationFailure(answer url.Values) error {
	code := answer.Get("error")
	if code == "server_error" || code == "temporarily_unavailable" {
		return outage(code)
	}
	return failure(http.StatusUnauthorized, "the sign-on provider refused: %s", cmp.Or(answer.Get("error_description"), code))
}

// exchange trades a code for tokens. Providers want the client's secret either in a header or in the form, so it tries both.
// Package oauth2 would too, but it reports only the second error, which often just says that the secret was in the wrong place.
func exchange(ctx context.Context, config oauth2.Config, code, verifier string) (*oauth2.Token, error) {
	var refusals []*oauth2.RetrieveError
	for _, config.Endpoint.AuthStyle = range []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams} {
		tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
		refusal, isRefusal := errors.AsType[*oauth2.RetrieveError](err)
		switch {
		case err == nil:
			return tokens, nil
		case !isRefusal:
			return nil, failure(http.StatusBadGateway, "the sign-on provider cannot be reached: %v", err)
		}
		refusals = append(refusals, refusal)
	}
	return nil, exchangeFailure(refusals)
}

// exchangeFailure never quotes a refusal's description, which may hold the client's secret.
func exchangeFailure(refusals []*oauth2.RetrieveError) error {
	var codes []string
	for _, refusal := range refusals {
		if status := refusal.Response.StatusCode; status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
			return outage(refusal.Response.Status)
		}
		codes = append(codes, cmp.Or(refusal.ErrorCode, refusal.Response.Status))
	}
	switch {
	case slices.Contains(codes, "invalid_grant"):
		return failure(http.StatusUnauthorized, "the sign-on provider no longer accepts this sign-in (invalid_grant). Try again")
	case slices.Contains(codes, "invalid_client"), refusals[0].Response.StatusCode == http.StatusUnauthorized:
		return failure(http.StatusUnauthorized, "the sign-on provider does not know the portal. The platform team must check the client's ID and secret")
	}
	return failure(http.StatusUnauthorized, "the sign-on provider refused the portal (%s). The platform team must check how it is registered there", codes[0])
}
