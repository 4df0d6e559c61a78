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
	// gatePatience outlasts the restart of a server.
	gatePatience = 90 * time.Second
	gateInterval = 250 * time.Millisecond
	// answerTimeout bounds the wait for a server that has taken a request and hangs.
	answerTimeout = 20 * time.Second
	treeTimeout   = 10 * time.Minute
)

var errRefused = errors.New("the server no longer wants this run, so nothing was done")

// gateTrees keeps a run's files from being pruned for as long as its runner lives.
var gateTrees cache.Holds

// passGate is the runner's side of a gate: it asks to begin, and puts the run's files into the store of sources.
func passGate(ctx context.Context, gate run.Gate) error {
	// The transport has no proxy, and the token follows no redirect.
	transport := &http.Transport{ResponseHeaderTimeout: answerTimeout, TLSHandshakeTimeout: answerTimeout, DisableKeepAlives: true}
	asker := gateClient{Gate: gate, client: &http.Client{
		Transport: transport, Timeout: treeTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	err := persist(ctx, func() error {
		body, err := asker.ask(ctx, http.MethodPost, "begin", http.StatusNoContent)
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
		err := persist(ctx, func() error {
			var body *watchedBody
			err := store.Restore(ctx, key, func() (io.ReadCloser, error) {
				opened, err := asker.ask(ctx, http.MethodGet, "trees/"+url.PathEscape(key), http.StatusOK)
				body = &watchedBody{ReadCloser: opened}
				return body, err
			})
			if err != nil && body != nil && body.broken {
				return passingError{err}
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("getting the program's files: %w", err)
		}
	}
	return nil
}

// passingError is one that a server's restart could cause.
type passingError struct{ error }

func persist(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(gatePatience); ; {
		err := try()
		if _, passing := errors.AsType[passingError](err); !passing {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the runner could not reach its server for %s, so nothing was done: %w", gatePatience, err)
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

func (g gateClient) ask(ctx context.Context, method, path string, wanted int) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(g.URL, "/")+"/"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+g.Token)
	response, err := g.client.Do(request)
	if err != nil {
		return nil, passingError{err}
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
		return nil, passingError{err}
	}
	return nil, err
}

// watchedBody tells a download that broke off from an archive that is damaged.
type watchedBody struct {
	io.ReadCloser
	broken bool
}

func (b *watchedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.broken = b.broken || (err != nil && !errors.Is(err, io.EOF))
	return n, err
}
