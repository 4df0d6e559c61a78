package portal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	flushInterval = 150 * time.Millisecond
	// A runner's log is cut at this many events, and each event at this many bytes.
	maxEvents    = 100_000
	maxEventText = 16 << 10
)

// errBegun means that a runner which was given up on has begun after all.
var errBegun = errors.New("its runner began although starting it failed; the next claim re-attaches")

// work starts a runner, unless one has begun for this phase, follows it, and records how it ended.
func (p *Portal) work(ctx context.Context, held claim) error {
	var r store.Run
	var instance store.Instance
	var launch *executor.Launch
	var abandoned string
	err := p.editHeld(ctx, held, func(e *edit, current *store.Run) (err error) {
		if !current.Begun {
			abandoned = current.Handle
			launch, err = e.attempt(current)
		}
		r, instance = *current, *e.instance
		return err
	})
	if err != nil {
		return err
	}
	p.removeRunner(ctx, abandoned)
	if r.Status != Running {
		return nil
	}
	log := p.log.With("run", r.ID, "instance", instance.Name, "kind", r.Kind, "phase", r.Phase)
	if launch == nil {
		log.Info("re-attaching to a runner")
	} else if startErr := p.options.Runners.Start(ctx, r.Handle, *launch); startErr != nil {
		log.Error("starting a runner", "error", startErr)
		defer func() {
			if err == nil {
				p.removeRunner(ctx, r.Handle)
			}
		}()
		err = p.editHeld(ctx, held, func(e *edit, current *store.Run) error {
			if current.Begun {
				return errBegun
			}
			return e.fail(current, "Its runner could not be started: "+startErr.Error())
		})
		return err
	} else {
		log.Info("started a runner")
	}
	began := time.Now()
	outcome, err := p.follow(ctx, held, &r, &instance)
	if err != nil {
		return err
	}
	if err := p.finish(ctx, held, &r, &instance, outcome); err != nil {
		return err
	}
	result := Succeeded
	if outcome.Result.Failure != nil {
		result = Failed
	}
	p.options.Observe(r.Kind, r.Phase, result, time.Since(began))
	log.Info("a runner ended", "result", result, "reported", outcome.Reported)
	p.removeRunner(ctx, r.Handle)
	return nil
}

// removeRunner goes on although the claim has ended, as it has once its run is recorded.
func (p *Portal) removeRunner(ctx context.Context, handle string) {
	if handle == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := p.options.Runners.Remove(ctx, handle); err != nil {
		p.log.Warn("removing what a runner left", "handle", handle, "error", err)
	}
}

// eventLog numbers a runner's events, and holds them until they are stored.
type eventLog struct {
	mu      sync.Mutex
	first   int64
	count   int64
	pending []store.Event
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
	l.pending = append(l.pending, store.Event{Number: l.first + l.count, Event: event})
	l.count++
}

// flush stores what is pending, in transactions short enough not to hold up other writers.
func (l *eventLog) flush(save func([]store.Event) error) error {
	for {
		l.mu.Lock()
		batch := l.pending[:min(len(l.pending), eventPageSize)]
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

// follow stores a runner's events, and passes a cancellation on, until it has ended.
func (p *Portal) follow(ctx context.Context, held claim, r *store.Run, instance *store.Instance) (outcome executor.Outcome, err error) {
	var key []byte
	if err := p.open(instance, sealedResultKey, r.ResultKey, &key); err != nil {
		return outcome, err
	}
	events := &eventLog{first: r.FirstEvent}
	save := func(batch []store.Event) error {
		return p.writeHeld(ctx, held, func(tx *store.Tx, _ *store.Run) error { return tx.AddEvents(ctx, r.ID, batch) })
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		outcome, err = p.options.Runners.Follow(ctx, r.Handle, key, events.add)
	}()
	for told, tick := false, time.Tick(flushInterval); ; {
		select {
		case <-ended:
			if err != nil {
				return outcome, err
			}
			return outcome, events.flush(save)
		case <-tick:
			// What fails here is tried again at the next tick.
			_ = events.flush(save)
			if current, err := store.Get[store.Run](ctx, p.store.Reader, r.ID); !told && err == nil && current.Ending != "" {
				told = p.options.Runners.Cancel(ctx, r.Handle) == nil
			}
		}
	}
}
