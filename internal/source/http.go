package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const maxRedirects = 10

// download starts the transfer of an archive.
func download(ctx context.Context, address *url.URL, limits Limits) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, errMalformedURL
	}
	// Otherwise a .tar.gz served with Content-Encoding would be inflated and get another digest.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		return nil, errTransfer(err)
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = errStatus(status, "put a user name and password in the URL, or renew its signature")
	case status != http.StatusOK:
		err = errStatus(status, "check the address")
	case response.ContentLength > limits.MaxBytes:
		err = limits.errDownloadBytes()
	default:
		return response.Body, nil
	}
	_ = response.Body.Close()
	return nil, err
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("redirected from HTTPS to plain HTTP")
	}
	next.Header.Del("Referer") // it would hand a signed query to the next host
	return nil
}

// statusError reports an HTTP status. The response's body is left out, as it may echo a credential.
type statusError struct {
	code   int
	advice string
}

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s; %s", e.code, http.StatusText(e.code), e.advice)
}

func errStatus(status int, advice string) error { return statusError{status, advice} }

// errTransfer reports a failed transfer without the URL, which may be signed.
func errTransfer(err error) error {
	var limit limitError
	if errors.As(err, &limit) {
		return limit
	}
	if refusal, ok := errors.AsType[guardError](err); ok {
		return refusal
	}
	var urlErr *url.Error
	for errors.As(err, &urlErr) {
		err = urlErr.Err
	}
	return fmt.Errorf("the transfer failed (%w); check the address and the network", err)
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
