// Package network reaches the servers that users name. It downloads, limits which hosts a tenant may name, and keeps
// credentials out of errors.
package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/archive"
)

const maxRedirects = 10

// ErrMalformedURL leaves the address out, because there is no telling which part of it is a password.
var ErrMalformedURL = errors.New("the source is not a valid URL; " +
	"percent-encode special characters, also in a user name or password")

// Location spells an address without its query or credentials. An SSH address with a relative path is spelt as scp does.
func Location(address *url.URL) string {
	public := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}
	if public.Scheme != "ssh" {
		return public.String()
	}
	// An SSH login name is part of the address and no secret.
	login := ""
	if user := address.User.Username(); user != "" {
		public.User, login = url.User(user), user+"@"
	}
	if !strings.HasPrefix(address.Path, "/") {
		return login + public.Host + ":" + public.Path
	}
	return public.String()
}

// Download starts the transfer of an archive.
func Download(ctx context.Context, address *url.URL, limits archive.Limits) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, ErrMalformedURL
	}
	// Otherwise a .tar.gz served with Content-Encoding would be inflated and get another digest.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{CheckRedirect: CheckRedirect}).Do(request)
	if err != nil {
		return nil, ErrTransfer(err)
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = ErrStatus(status, "put a user name and password in the URL, or renew its signature")
	case status != http.StatusOK:
		err = ErrStatus(status, "check the address")
	case response.ContentLength > limits.MaxBytes:
		err = limits.ErrDownloadBytes()
	default:
		return response.Body, nil
	}
	_ = response.Body.Close()
	return nil, err
}

// CheckRedirect is for an http.Client whose request may hold a credential.
func CheckRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("redirected from HTTPS to plain HTTP")
	}
	next.Header.Del("Referer") // it would hand a signed query to the next host
	return nil
}

// StatusError reports an HTTP status. The response's body is left out, as it may echo a credential.
type StatusError struct {
	Code   int
	advice string
}

func (e StatusError) Error() string {
	return fmt.Sprintf("the server answered %d %s; %s", e.Code, http.StatusText(e.Code), e.advice)
}

// ErrStatus gives a StatusError.
func ErrStatus(status int, advice string) error { return StatusError{status, advice} }

// ErrTransfer reports a failed transfer without the URL, which may be signed.
func ErrTransfer(err error) error {
	var limit archive.LimitError
	if errors.As(err, &limit) {
		return limit
	}
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return refusal
	}
	var urlErr *url.Error
	for errors.As(err, &urlErr) {
		err = urlErr.Err
	}
	return fmt.Errorf("the transfer failed (%w); check the address and the network", err)
}

// IsLoopback reports whether host is "localhost" or a literal loopback address. It does not resolve names.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
