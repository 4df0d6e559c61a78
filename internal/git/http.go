package git

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/go-git/go-git/v6/plumbing/client"
	"github.com/go-git/go-git/v6/plumbing/transport"
	githttp "github.com/go-git/go-git/v6/plumbing/transport/http"

	"github.com/stackyard-dev/stackyard/internal/network"
)

const adviceRepositoryPath = "check the address, and end the repository's path with .git or //"

// dialHTTP opens a session with the first credential that the server accepts.
func (s gitService) dialHTTP(ctx context.Context, address *url.URL) (transport.Session, error) {
	candidates, err := credentialsFor(address)
	if err != nil {
		return nil, err
	}
	var refused string // where the first refused credential came from
	for _, candidate := range candidates {
		var session transport.Session
		if session, err = s.handshakeHTTP(ctx, http.DefaultTransport, address, candidate); !isRefusal(err) {
			return session, errGitTransfer(err)
		}
		if refused == "" {
			refused = candidate.origin
		}
	}
	if _, explicit := address.User.Password(); !explicit && errors.Is(err, transport.ErrAuthenticationRequired) {
		if stored, ok := askCredentialHelper(ctx, address); ok {
			var session transport.Session
			if session, err = s.handshakeHTTP(ctx, http.DefaultTransport, address, stored); !isRefusal(err) {
				return session, errGitTransfer(err)
			}
			if refused == "" {
				refused = stored.origin
			}
		}
	}
	return nil, errRefused(err, address, refused)
}

func (s gitService) handshakeHTTP(ctx context.Context, via http.RoundTripper, address *url.URL, with credential) (transport.Session, error) {
	options := []client.Option{client.WithHTTPClient(&http.Client{Transport: via})}
	if with != anonymous {
		// The library withholds this from any other origin that a redirect leads to.
		options = append(options, client.WithHTTPAuth(&githttp.BasicAuth{Username: with.user, Password: with.password}))
	}
	return client.New(options...).Handshake(ctx, s.request(address))
}

// isRefusal includes "not found", which is how many servers hide a private repository.
func isRefusal(err error) bool {
	return errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) ||
		errors.Is(err, transport.ErrRepositoryNotFound)
}

func errRefused(err error, address *url.URL, refused string) error {
	var dropped *transport.CredentialsDroppedError
	switch {
	case errors.As(err, &dropped):
		return fmt.Errorf("the repository has moved to %s, where its credentials are not sent; use the new address", dropped.To.Host)
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return errors.New("the server has no such repository, or hides it; " + adviceRepositoryPath)
	case refused != "":
		return fmt.Errorf("the server refused the credentials from %s; check the address, and that they give access to the repository", refused)
	case !isConfidential(address):
		return errors.New("the repository needs credentials, and tokens are not sent over plain HTTP; use https://")
	}
	return fmt.Errorf("the repository needs credentials or does not exist; check the address, "+
		"then set %s to %s=TOKEN or use a git credential helper", envGitTokens, address.Host)
}

// errGitTransfer turns an error from the git library into one for users. It returns nil for nil.
func errGitTransfer(err error) error {
	var status *githttp.Err
	switch {
	case err == nil:
		return nil
	case errors.As(err, &status):
		return network.ErrStatus(status.Status, "check the address, or try again later")
	case errors.Is(err, transport.ErrInvalidResponse):
		return errors.New("the server does not answer as a git repository; " + adviceRepositoryPath)
	}
	return network.ErrTransfer(err)
}
