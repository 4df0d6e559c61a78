// Package client calls a portal's API. Its methods mirror those of portal.Portal, with the token's holder as the caller.
// A refusal is a *model.Error.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// RetryForDefault is long enough for a server to be replaced.
const RetryForDefault = 5 * time.Minute

// Client is safe for concurrent use.
type Client struct {
	// RetryFor is how long the methods that wait keep trying a portal that does not answer.
	RetryFor time.Duration
	// OnDisconnect, if set, is called each time that those methods lose contact with the portal.
	OnDisconnect func(error)

	url, token string
	http       *http.Client
}

// New makes a client of the portal at an address such as https://portal.example.com.
func New(address, token string) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// The first request for a version waits while the portal fetches its source.
	transport.ResponseHeaderTimeout, transport.MaxIdleConnsPerHost = 5*time.Minute, 64
	return &Client{
		RetryFor: RetryForDefault, url: strings.TrimRight(address, "/"), token: token,
		// A redirect would send the token, and any secrets in the body, somewhere that the user did not name.
		http: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
}

// URL is the portal's address, with no slash at the end.
func (c *Client) URL() string { return c.url }

// unreachable means that the portal's answer did not arrive, so the request may or may not have been carried out.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

func (c *Client) noAnswer(err error) error {
	if wrapped, is := errors.AsType[*url.Error](err); is {
		err = wrapped.Err
	}
	return unreachable{fmt.Errorf("no answer from the portal at %s: %w", c.url, err)}
}

// open sends a request, and returns the body of a successful response.
func (c *Client) open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	var content io.Reader
	if body != nil {
		encoded := new(bytes.Buffer)
		encoder := json.NewEncoder(encoded)
		// Escapes would count against the server's limit.
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return nil, err
		}
		content = encoded
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+model.APIPrefix+path, content)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		if failed, is := errors.AsType[*net.OpError](err); method != http.MethodGet && (!is || failed.Op != "dial") {
			return nil, fmt.Errorf("%w; it may still have taken the request, so look before sending it again", c.noAnswer(err))
		}
		return nil, c.noAnswer(err)
	}
	contentType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if response.StatusCode/100 == 2 && contentType != "text/html" {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	var problem model.Problem
	if contentType == model.ProblemType && json.NewDecoder(response.Body).Decode(&problem) == nil && problem.Detail != "" {
		return nil, &model.Error{Status: response.StatusCode, Message: problem.Detail, Fields: problem.Fields}
	}
	status := fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if response.StatusCode >= http.StatusInternalServerError {
		return nil, c.noAnswer(errors.New("a proxy said " + status))
	}
	return nil, fmt.Errorf("%s answered %s, and not as a portal's API does: check the address", c.url, status)
}

func call[Out any](ctx context.Context, c *Client, method, path string, body any) (out Out, err error) {
	answer, err := c.open(ctx, method, path, body)
	if err != nil {
		return out, err
	}
	defer func() { _ = answer.Close() }()
	content, err := io.ReadAll(answer)
	if err != nil {
		return out, c.noAnswer(err)
	}
	if _, bodiless := any(out).(struct{}); bodiless {
		return out, nil
	}
	if json.Unmarshal(content, &out) != nil {
		return out, fmt.Errorf("the answer of %s is not that of a portal's API: check the address", c.url)
	}
	return out, nil
}

func get[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, path, nil)
}

func post[Out any](ctx context.Context, c *Client, path string, body any) (Out, error) {
	return call[Out](ctx, c, http.MethodPost, path, body)
}

func items[Item any](ctx context.Context, c *Client, path string) ([]Item, error) {
	page, err := get[model.Page[Item]](ctx, c, path)
	return page.Items, err
}

// segment escapes a name, even "..", as one segment of a path.
func segment(name string) string { return "/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

// encodeQuery encodes a query struct by its `query` tags, which the server reads it by.
func encodeQuery(query any) string {
	values, fields := url.Values{}, reflect.ValueOf(query)
	for _, field := range reflect.VisibleFields(fields.Type()) {
		name, value := field.Tag.Get("query"), fields.FieldByIndex(field.Index)
		if name == "" || value.IsZero() {
			continue
		}
		if moment, is := value.Interface().(time.Time); is {
			values.Set(name, moment.Format(time.RFC3339Nano))
		} else {
			values.Set(name, fmt.Sprint(value.Interface()))
		}
	}
	return "?" + values.Encode()
}
