package catalog

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// tracker watches one entry's source, with one scan at a time. Watcher.mu guards it.
type tracker struct {
	entry    *entry
	lastScan *scanResult
	// A running scan may have missed what was just pushed, so everyone who asks meanwhile waits for the same next one.
	running, next *pendingScan
}

// pendingScan is a scan that is queued or running.
type pendingScan struct {
	// since is when the wait for the scan began. A queued scan takes it from the running one.
	since time.Time
	done  chan struct{}
}

// await waits for each scan until limit has passed since its wait began.
func await(ctx context.Context, scans []*pendingScan, limit time.Duration) {
	for _, l := range scans {
		select {
		case <-l.done:
		case <-time.After(time.Until(l.since.Add(limit))):
		case <-ctx.Done():
		}
	}
}

// startScans scans the sources that have, or may now have, the named template. If template is "", it scans all sources.
func (w *Watcher) startScans(template string) (scans []*pendingScan) {
	w.mu.Lock()
	defer w.mu.Unlock()
	has := func(t *tracker) bool {
		return t.entry.Name == template ||
			t.lastScan != nil && slices.ContainsFunc(t.lastScan.programs, func(p scannedProgram) bool { return p.Name == template })
	}
	isKnown := slices.ContainsFunc(w.trackers, has)
	for _, t := range w.trackers {
		if template == "" || has(t) || !isKnown && t.entry.Name == "" {
			scans = append(scans, w.requestScan(t))
		}
	}
	return scans
}

// requestScan returns a scan that starts no earlier than now. The caller holds mu.
func (w *Watcher) requestScan(t *tracker) *pendingScan {
	fresh := &pendingScan{since: time.Now(), done: make(chan struct{})}
	switch {
	case w.ctx.Err() != nil:
		close(fresh.done)
	case t.running != nil:
		fresh.since = t.running.since
		t.next = cmp.Or(t.next, fresh)
		return t.next
	default:
		w.startScan(t, fresh)
	}
	return fresh
}

// startScan runs a scan in the background. The caller holds mu.
func (w *Watcher) startScan(t *tracker, l *pendingScan) {
	// Make a new pendingScan for the new time, since waiters read l.since without the lock.
	t.running, t.next = &pendingScan{since: time.Now(), done: l.done}, nil
	last := t.lastScan
	w.scans.Go(func() {
		ctx, cancel := context.WithTimeout(w.ctx, scanTimeout)
		defer cancel()
		scanned := w.cache.scan(ctx, t.entry, last)

		w.mu.Lock()
		defer w.mu.Unlock()
		defer close(l.done)
		if t.running = nil; w.ctx.Err() == nil {
			w.logChanges(t.entry, last, scanned)
			if t.lastScan = scanned; slices.Contains(w.trackers, t) {
				w.publish()
			}
		}
		if t.next != nil {
			w.startScan(t, t.next)
		}
	})
}

func (w *Watcher) logChanges(e *entry, last, scanned *scanResult) {
	before := map[string]Template{}
	if last != nil {
		for _, t := range e.publish(last) {
			before[t.Name] = *t
		}
	}
	for _, t := range e.publish(scanned) {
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
