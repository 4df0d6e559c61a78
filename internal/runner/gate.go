package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
)

const (
	// gateRetryTime is long enough for a server to restart.
	gateRetryTime = 90 * time.Second
	gateInterval  = 250 * time.Millisecond
	// answerTimeout bounds the wait for a server that has taken a request and hangs.
	answerTimeout = 20 * time.Second
	treeTimeout   = 10 * time.Minute
)

var errRefused = errors.New("the server no longer wants this run, so nothing was done")

// gateTrees keeps a run's files from being pruned for as long as its runner lives.
var gateTrees cache.Holds

// passGate asks the server for permission to begin, and then downloads the run's files into the source store.
func passGate(ctx context.Context, gate run.Gate) error {
	// The transport has no proxy, and the token follows no redirect.
	transport := &http.Transport{ResponseHeaderTimeout: answerTimeout, TLSHandshakeTimeout: answerTimeout, DisableKeepAlives: true}
	server := gateClient{Gate: gate, client: &http.Client{
		Transport: transport, Timeout: treeTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	err := retryTransient(ctx, func() error {
		body, err := server.send(ctx, http.MethodPost, "begin", http.StatusNoContent)
		if err == nil {
			_ = body.Close()
		}
		return err
	})
	if err != nil {
		return err
	}
	dir, homeErr := home.Find()
	limits, limitsErr := archive.LimitsFromEnv()
	if err := errors.Join(homeErr, limitsErr); err != nil {
		return err
	}
	store := source.Store{Dir: dir.Sources(), Limits: limits, Holds: &gateTrees}
	for _, key := range gate.Trees {
		err := retryTransient(ctx, func() error {
			var body *trackedBody
			err := store.Restore(ctx, key, func() (io.ReadCloser, error) {
				opened, err := server.send(ctx, http.MethodGet, "trees/"+url.PathEscape(key), http.StatusOK)
				body = &trackedBody{ReadCloser: opened}
				return body, err
			})
			if err != nil && body != nil && body.broken {
				return transientError{err}
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("getting the program's files: %w", err)
		}
	}
	return nil
}

// transientError is an error that a server's restart could cause, and so is worth a retry.
type transientError struct{ error }

func retryTransient(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(gateRetryTime); ; {
		err := try()
		if _, transient := errors.AsType[transientError](err); !transient {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the runner could not reach its server for %s, so nothing was done: %w", gateRetryTime, err)
		}
		if executor.Pause(ctx, gateInterval) != nil {
			return context.Cause(ctx)
		}
	}
}

type gateClient struct {
	run.Gate
	client *http.Client
}

func (g gateClient) send(ctx context.Context, method, path string, wanted int) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(g.URL, "/")+"/"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+g.Token)
	response, err := g.client.Do(request)
	if err != nil {
		return nil, transientError{err}
	}
	if response.StatusCode == wanted {
		return response.Body, nil
	}
	_ = response.Body.Close()
	err = fmt.Errorf("%s answers %s", request.URL.Redacted(), response.Status)
	switch code := response.StatusCode; {
	case code == http.StatusForbidden:
		return nil, errRefused
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		return nil, transientError{err}
	}
	return nil, err
}

// trackedBody records whether a read failed, to tell a broken download from a damaged archive.
type trackedBody struct {
	io.ReadCloser
	broken bool
}

func (b *trackedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.broken = b.broken || (err != nil && !errors.Is(err, io.EOF))
	return n, err
}
