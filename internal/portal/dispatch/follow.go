package dispatch

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	flushInterval = 150 * time.Millisecond
	eventBatch    = 1000
	// A runner's log is cut at this many events, and each event at this many bytes.
	maxEvents    = 100_000
	maxEventText = 16 << 10
)

// eventLog numbers a runner's events, and holds them until they are stored.
type eventLog struct {
	mu      sync.Mutex
	first   int64
	count   int64
	pending []model.Event
}

func (l *eventLog) add(event run.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.count > maxEvents:
		return
	case l.count == maxEvents:
		event = run.Event{Kind: run.Text, Text: fmt.Sprintf("The log is cut here, at %d lines.", maxEvents)}
	case len(event.Text) > maxEventText:
		event.Text = strings.ToValidUTF8(event.Text[:maxEventText], "") + "…"
	}
	l.pending = append(l.pending, model.Event{Number: l.first + l.count, Event: event})
	l.count++
}

// flush stores what is pending, in transactions short enough not to hold up other writers.
func (l *eventLog) flush(save func([]model.Event) error) error {
	for {
		l.mu.Lock()
		batch := l.pending[:min(len(l.pending), eventBatch)]
		l.mu.Unlock()
		if len(batch) == 0 {
			return nil
		}
		if err := save(batch); err != nil {
			return err
		}
		l.mu.Lock()
		l.pending = l.pending[len(batch):]
		l.mu.Unlock()
	}
}

// follow stores a runner's events until the runner ends, and cancels the runner if its run is told to stop.
func (d *Dispatcher) follow(ctx context.Context, held claim, r *store.Run) (outcome executor.Outcome, err error) {
	key, err := d.rules.ResultKey(ctx, r)
	if err != nil {
		return outcome, err
	}
	events := &eventLog{first: r.FirstEvent}
	save := func(batch []model.Event) error {
		return d.writeFenced(ctx, held, func(tx *store.Tx, _ *store.Run) error { return tx.AddEvents(ctx, r.ID, batch) })
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		outcome, err = d.Runners.Follow(ctx, r.Handle, key, events.add)
	}()
	for told, tick := false, time.Tick(flushInterval); ; {
		select {
		case <-ended:
			if err != nil {
				return outcome, err
			}
			return outcome, events.flush(save)
		case <-tick:
			// A failed flush or cancel is tried again at the next tick.
			_ = events.flush(save)
			if current, err := store.Get[store.Run](ctx, d.Store.Reader, r.ID); !told && err == nil && current.Ending != "" {
				told = d.Runners.Cancel(ctx, r.Handle) == nil
			}
		}
	}
}
