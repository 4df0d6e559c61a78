package catalog

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// tracker follows one entry's source, with one look at a time. Watcher.mu guards it.
type tracker struct {
	entry *entry
	seen  *sighting
	// A look that is running may have missed what was just pushed, so all who ask meanwhile share the next.
	running, next *look
}

// look is one reading of a source.
type look struct {
	// since is when the wait for it began: for one that is queued, when the one before it did.
	since time.Time
	done  chan struct{}
}

// await waits for looks, but not for one that has already taken longer than limit.
func await(ctx context.Context, looks []*look, limit time.Duration) {
	for _, l := range looks {
		select {
		case <-l.done:
		case <-time.After(time.Until(l.since.Add(limit))):
		case <-ctx.Done():
		}
	}
}

// lookFor starts looks at the sources that have, or may now have, the template of that name, or at all for "".
func (w *Watcher) lookFor(template string) (looks []*look) {
	w.mu.Lock()
	defer w.mu.Unlock()
	has := func(t *tracker) bool {
		return t.entry.Name == template ||
			t.seen != nil && slices.ContainsFunc(t.seen.programs, func(p sighted) bool { return p.Name == template })
	}
	isKnown := slices.ContainsFunc(w.trackers, has)
	for _, t := range w.trackers {
		if template == "" || has(t) || !isKnown && t.entry.Name == "" {
			looks = append(looks, w.request(t))
		}
	}
	return looks
}

// request gives a look that begins no earlier than now. It needs mu.
func (w *Watcher) request(t *tracker) *look {
	fresh := &look{since: time.Now(), done: make(chan struct{})}
	switch {
	case w.life.Err() != nil:
		close(fresh.done)
	case t.running != nil:
		fresh.since = t.running.since
		t.next = cmp.Or(t.next, fresh)
		return t.next
	default:
		w.start(t, fresh)
	}
	return fresh
}

// start needs mu.
func (w *Watcher) start(t *tracker, l *look) {
	// The time is its own, since those who wait for it read theirs without the lock.
	t.running, t.next = &look{since: time.Now(), done: l.done}, nil
	last := t.seen
	w.looks.Go(func() {
		ctx, cancel := context.WithTimeout(w.life, lookTimeout)
		defer cancel()
		seen := w.library.look(ctx, t.entry, last)

		w.mu.Lock()
		defer w.mu.Unlock()
		defer close(l.done)
		if t.running = nil; w.life.Err() == nil {
			w.logChanges(t.entry, last, seen)
			if t.seen = seen; slices.Contains(w.trackers, t) {
				w.publish()
			}
		}
		if t.next != nil {
			w.start(t, t.next)
		}
	})
}

func (w *Watcher) logChanges(e *entry, last, seen *sighting) {
	before := map[string]Template{}
	if last != nil {
		for _, t := range e.publish(last) {
			before[t.Name] = *t
		}
	}
	for _, t := range e.publish(seen) {
		for _, v := range t.Unreadable {
			if !slices.Contains(before[t.Name].Unreadable, v) {
				w.log.Warn("a version cannot be read, and is not offered", "template", t.Name, "version", v.Name, "problem", v.Problem)
			}
		}
		switch t.Problem {
		case before[t.Name].Problem:
		case "":
			w.log.Info("a template can be read again", "template", t.Name)
		default:
			w.log.Warn("a template cannot be read", "template", t.Name, "problem", t.Problem)
		}
	}
}
