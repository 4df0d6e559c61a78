package git

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/stackyard-dev/stackyard/internal/network"
)

const maxTokenReplyBytes = 1 << 20

var installationPattern = regexp.MustCompile(`^[0-9]+$`)

// App identifies one installation of a GitHub App.
type App struct {
	// AppID is the app's ID or client ID.
	AppID          string
	InstallationID string
	// PrivateKey is the app's RSA key, in PEM form.
	PrivateKey []byte
}

// AppToken exchanges an app's key for credentials that can read the repository for an hour. It asks the GitHub that
// hosts the repository, which guard must allow.
func AppToken(ctx context.Context, repository string, app App, guard network.Guard) (Credentials, error) {
	remote, err := ParseAddress(repository)
	if err != nil {
		return Credentials{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, network.GuardedTimeout)
	defer cancel()
	token, err := app.exchangeKey(ctx, remote, guard)
	if err != nil {
		return Credentials{}, fmt.Errorf("the GitHub App for %s: %w", network.Location(remote), err)
	}
	return Credentials{Username: tokenUser, Password: token.Token}, nil
}

type installationToken struct {
	Token string `json:"token"`
}

func (a App) exchangeKey(ctx context.Context, repository *url.URL, guard network.Guard) (token installationToken, err error) {
	if err := guard.CheckHost(repository.Hostname(), network.PortOf(repository)); err != nil {
		return token, err
	}
	if !isConfidential(repository) || repository.Scheme == "ssh" {
		return token, errors.New("an app signs in over HTTPS only; use the repository's https:// address")
	}
	api := gitHubAPI(repository)
	if len(guard.AllowedHosts) > 0 { // allowing a GitHub allows its API
		guard = network.Guard{AllowedHosts: []string{api.Host}}
	}
	request, err := a.tokenRequest(ctx, api)
	if err != nil {
		return token, err
	}
	response, err := (&http.Client{Transport: guard.Transport(), CheckRedirect: network.CheckRedirect}).Do(request)
	if err != nil {
		return token, network.ErrTransfer(err)
	}
	defer func() { _ = response.Body.Close() }()
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return token, network.ErrStatus(status, "check that privateKey is a current key of the app with that appID")
	case status == http.StatusNotFound:
		return token, network.ErrStatus(status, "check installationID, and that the app is still installed")
	case status != http.StatusCreated && status != http.StatusOK:
		return token, network.ErrStatus(status, "check that the installation is not suspended, or try again later")
	case json.NewDecoder(io.LimitReader(response.Body, maxTokenReplyBytes)).Decode(&token) != nil || token.Token == "":
		return token, errors.New("the server gave no token; check that the repository is on GitHub")
	}
	return token, nil
}

// gitHubAPI returns the API's base URL: a separate host for GitHub's cloud, and a path for Enterprise Server.
func gitHubAPI(repository *url.URL) *url.URL {
	host := strings.TrimPrefix(strings.ToLower(repository.Hostname()), "www.")
	if host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return &url.URL{Scheme: "https", Host: "api." + host}
	}
	return &url.URL{Scheme: repository.Scheme, Host: repository.Host, Path: "/api/v3"}
}

func (a App) tokenRequest(ctx context.Context, api *url.URL) (*http.Request, error) {
	// A value from a Secret often ends in a newline.
	appID, installation := strings.TrimSpace(a.AppID), strings.TrimSpace(a.InstallationID)
	if appID == "" || !installationPattern.MatchString(installation) {
		return nil, errors.New("it needs an appID and a numeric installationID; both are in the app's settings on GitHub")
	}
	unusable := errors.New("privateKey is not an RSA key in PEM form; give the whole .pem file that GitHub generated")
	key, err := jwt.ParseRSAPrivateKeyFromPEM(a.PrivateKey)
	if err != nil {
		return nil, unusable
	}
	// GitHub takes a claim of at most ten minutes. The margins allow for a clock that is off.
	now := time.Now()
	claim, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: appID, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).SignedString(key)
	if err != nil {
		return nil, unusable
	}
	address := api.JoinPath("app", "installations", installation, "access_tokens")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return nil, network.ErrMalformedURL
	}
	request.Header.Set("Authorization", "Bearer "+claim)
	request.Header.Set("Accept", "application/vnd.github+json")
	return request, nil
}
