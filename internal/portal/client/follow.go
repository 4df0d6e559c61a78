package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

const (
	minPause = 250 * time.Millisecond
	maxPause = 5 * time.Second
	// silenceLimit is how long a connection may be silent before it counts as dead.
	silenceLimit = 3 * model.Heartbeat
)

var errSilent = errors.New("it has gone silent")

// isTransient reports whether trying again could help.
func isTransient(err error) bool {
	if refused, is := errors.AsType[*model.Error](err); is {
		return refused.Status >= http.StatusInternalServerError
	}
	_, is := errors.AsType[unreachable](err)
	return is
}

// pause sleeps between polls. It sleeps longer as the wait goes on, since an approval may take days.
func pause(ctx context.Context, since time.Time) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(min(minPause+time.Since(since)/20, maxPause)):
		return nil
	}
}

// retry repeats a read-only request after transient errors, until the portal has been unreachable for RetryFor.
// A streaming request calls heard whenever it receives data.
func (c *Client) retry(ctx context.Context, try func(ctx context.Context, heard func()) error) error {
	for lostAt := (time.Time{}); ; {
		attempt, cancel := context.WithCancelCause(ctx)
		silence := time.AfterFunc(silenceLimit, func() { cancel(errSilent) })
		err := try(attempt, func() {
			silence.Reset(silenceLimit)
			lostAt = time.Time{}
		})
		silence.Stop()
		cancel(nil)
		if !isTransient(err) {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if lostAt.IsZero() {
			if lostAt = time.Now(); c.OnDisconnect != nil {
				c.OnDisconnect(err)
			}
		}
		if time.Since(lostAt) >= c.RetryFor {
			return err
		}
		if err := pause(ctx, lostAt); err != nil {
			return err
		}
	}
}

// Watch calls each immediately, and again whenever the run has new events or a new status. It returns once the run is no
// longer Active and all events have been delivered. It survives a restart of the server, and delivers no event twice.
func (c *Client) Watch(ctx context.Context, id, after int64, each func(model.Progress) error) error {
	var stopped error
	err := c.retry(ctx, func(ctx context.Context, heard func()) error {
		stream, err := c.open(ctx, http.MethodGet, runPath(id, fmt.Sprint("/stream?after=", after)), nil)
		if err != nil {
			return err
		}
		defer func() { _ = stream.Close() }()
		for lines := bufio.NewReader(stream); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return c.noAnswer(err)
			}
			heard()
			data, is := bytes.CutPrefix(line, []byte("data: "))
			if !is {
				continue
			}
			var progress model.Progress
			if err := json.Unmarshal(data, &progress); err != nil {
				return fmt.Errorf("reading the events of run %d: %w", id, err)
			}
			if n := len(progress.Events); n > 0 {
				after = progress.Events[n-1].Number
			}
			if stopped = each(progress); stopped != nil || (!progress.Run.Active() && !progress.More) {
				return nil
			}
		}
	})
	if stopped != nil {
		return stopped
	}
	return err
}

// poll gets path until done returns true.
func poll[Out any](ctx context.Context, c *Client, path string, done func(Out) bool) (out Out, err error) {
	for began := time.Now(); ; {
		err = c.retry(ctx, func(ctx context.Context, _ func()) (err error) {
			out, err = get[Out](ctx, c, path)
			return err
		})
		if err != nil || done(out) {
			return out, err
		}
		if err := pause(ctx, began); err != nil {
			return out, err
		}
	}
}

// Wait returns a run once it has ended or waits for a person. A failed run is not an error.
func (c *Client) Wait(ctx context.Context, id int64) (model.RunDetail, error) {
	// No event has so high a number, so only changes of status are sent.
	const afterAll = 1<<31 - 1
	if err := c.Watch(ctx, id, afterAll, func(model.Progress) error { return nil }); err != nil {
		return model.RunDetail{}, err
	}
	return c.Until(ctx, id, func(r model.RunDetail) bool { return !r.Active() })
}

// Until polls a run, across restarts of the server, until done returns true.
func (c *Client) Until(ctx context.Context, id int64, done func(model.RunDetail) bool) (model.RunDetail, error) {
	return poll(ctx, c, runPath(id, ""), done)
}

// WaitRollout returns a rollout once it is no longer Active. If each is not nil, it is called after every poll.
func (c *Client) WaitRollout(ctx context.Context, id int64, each func(model.RolloutDetail)) (model.RolloutDetail, error) {
	return poll(ctx, c, rolloutPath(id, ""), func(r model.RolloutDetail) bool {
		if each != nil {
			each(r)
		}
		return !r.Active()
	})
}

// ExportAudit gives each entry that the query picks, on all of its pages.
func (c *Client) ExportAudit(ctx context.Context, query model.AuditQuery, each func(model.AuditEntry) error) error {
	stream, err := c.open(ctx, http.MethodGet, "/audit/export"+encodeQuery(query), nil)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for entries := json.NewDecoder(stream); ; {
		var entry model.AuditEntry
		if err := entries.Decode(&entry); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return c.noAnswer(fmt.Errorf("the export is incomplete: %w", err))
		}
		if err := each(entry); err != nil {
			return err
		}
	}
}
