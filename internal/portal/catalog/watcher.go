package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackyard-dev/stackyard/internal/source"
)

const (
	filePoll    = 400 * time.Millisecond
	versionPoll = 30 * time.Second
	// settleTime is how long a changed file must stay the same, since half of one can be valid and lack its guardrails.
	settleTime = 100 * time.Millisecond
	// patience is how long anyone waits for a look, which carries on without them for up to lookTimeout.
	patience    = 10 * time.Second
	lookTimeout = 3 * time.Minute
	// reloadPatience is how long an edit is held back so that its new templates can appear with their versions.
	reloadPatience = 2 * time.Second
)

// Options say which catalog to read.
type Options struct {
	// File is "" for the built-in starters.
	File string
	// Sources keeps the templates' files.
	Sources *source.Store
	// Log may be nil.
	Log *slog.Logger
}

// Watcher keeps a catalog in step with its file and its templates' sources. It is safe for concurrent use.
type Watcher struct {
	path    string
	log     *slog.Logger
	library *library
	current atomic.Pointer[Catalog]
	problem atomic.Pointer[string]

	// Looks are shared, so they belong to the watcher and not to whoever asked first.
	life  context.Context
	end   context.CancelFunc
	looks sync.WaitGroup

	reloading sync.Mutex
	text      []byte // of the latest edit, good or not

	mu       sync.Mutex
	file     *file
	trackers []*tracker
}

// Open reads the catalog. It fails for a broken file, but a source that cannot be read is only its template's Problem.
func Open(ctx context.Context, options Options) (*Watcher, error) {
	if options.Sources == nil {
		return nil, errors.New("the catalog has no store for its sources; set Options.Sources")
	}
	w := &Watcher{path: options.File, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), library: &library{store: options.Sources}}
	text, findings := readText(w.path)
	var parsed *file
	if findings == nil {
		parsed, findings = parseFile(w.path, text)
	}
	if err := refusal(findings); err != nil {
		return nil, err
	}
	w.life, w.end = context.WithCancel(context.WithoutCancel(ctx))
	w.text = text
	w.problem.Store(new(""))
	w.adopt(ctx, parsed, patience)
	if err := ctx.Err(); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Current gives the last good catalog.
func (w *Watcher) Current() *Catalog { return w.current.Load() }

// Problem says why the file's latest edit was refused, a line for each fault. It is "" if it was not.
func (w *Watcher) Problem() string { return *w.problem.Load() }

// Run follows the file and the sources until ctx ends, and then closes the watcher.
func (w *Watcher) Run(ctx context.Context) {
	defer w.Close()
	edits, versions := time.NewTicker(filePoll), time.NewTicker(versionPoll)
	defer edits.Stop()
	defer versions.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-edits.C:
			w.reload(ctx)
		case <-versions.C:
			w.lookFor("")
		}
	}
}

// Close stops all looking for versions. Current and Release still work.
func (w *Watcher) Close() {
	w.mu.Lock()
	w.end()
	w.mu.Unlock()
	w.looks.Wait()
}

// Refresh takes up any edit of the file, and looks for the versions of a template, or of all for "".
// What was pushed before the call is found, unless its source is too slow to wait for.
func (w *Watcher) Refresh(ctx context.Context, template string) {
	w.reload(ctx)
	await(ctx, w.lookFor(template), patience)
}

// Release gives what a version holds, and sees to it that the store has its tree. It is not to be changed.
func (w *Watcher) Release(ctx context.Context, t *Template, v Version) (*Release, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	isNews := w.library.recall(t.origin, v.Revision).fault == nil
	found, failed := w.library.read(ctx, t.origin, v.Revision)
	if failed != nil {
		if failed.lasting && isNews {
			// The next look takes the version off offer.
			await(ctx, w.lookFor(t.Name), patience)
		}
		return nil, fmt.Errorf("version %s of the template %s: %w", v.Name, t.Name, failed)
	}
	release := found.Release
	release.Version = v.Name
	return &release, nil
}

// VersionAt gives a branch or a commit of a template's repository as a version, which is not on offer.
func (w *Watcher) VersionAt(ctx context.Context, t *Template, ref string) (Version, error) {
	if t.origin.ref.Kind != source.Git {
		return Version{}, fmt.Errorf("the source of %s is not a git repository, so it has no branches", t.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	listing, err := w.library.store.List(ctx, t.origin.ref.At(ref))
	return Version{Name: ref, Revision: cmp.Or(listing.Tip, ref)}, err
}

// reload reads the file by its path each time, which also sees through a swap of links.
func (w *Watcher) reload(ctx context.Context) {
	w.reloading.Lock()
	defer w.reloading.Unlock()
	text, findings := readText(w.path)
	for findings == nil && !bytes.Equal(text, w.text) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(settleTime):
		}
		earlier := text
		if text, findings = readText(w.path); bytes.Equal(text, earlier) {
			break
		}
	}
	var parsed *file
	if findings == nil {
		if w.text != nil && bytes.Equal(text, w.text) {
			return
		}
		parsed, findings = parseFile(w.path, text)
	}
	w.text = text
	if err := refusal(findings); err != nil {
		if before := w.problem.Swap(new(err.Error())); *before != err.Error() {
			w.log.Error("the catalog's edit is refused, and the last good one stays", "problem", err)
		}
		return
	}
	w.adopt(ctx, parsed, reloadPatience)
	w.problem.Store(new(""))
	w.log.Info("the catalog is reloaded", "file", w.path)
}

// adopt makes a file the current one, once its new sources have been read or limit has passed.
func (w *Watcher) adopt(ctx context.Context, parsed *file, limit time.Duration) {
	var trackers []*tracker
	var first []*look
	w.mu.Lock()
	for _, e := range parsed.entries {
		t := &tracker{entry: e}
		if earlier := find(w.trackers, func(t *tracker) bool { return t.entry.identity == e.identity }); earlier != nil {
			t.seen = earlier.seen
		}
		if started := w.request(t); t.seen == nil {
			first = append(first, started)
		}
		trackers = append(trackers, t)
	}
	w.mu.Unlock()
	await(ctx, first, limit)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.file, w.trackers = parsed, trackers
	w.publish()
}

// publish needs mu.
func (w *Watcher) publish() {
	catalog := w.file.Catalog
	published := make([][]*Template, len(w.trackers))
	for i, t := range w.trackers {
		published[i] = t.entry.publish(t.seen)
	}
	catalog.Templates = slices.Concat(withoutShadowed(w.file.entries, published)...)
	w.current.Store(&catalog)
}

// withoutShadowed gives each name to the entry that spells it out, or else to the first whose source has it.
func withoutShadowed(entries []*entry, published [][]*Template) [][]*Template {
	taken := map[string]bool{}
	for _, e := range entries {
		taken[e.Name] = true
	}
	kept := make([][]*Template, len(entries))
	for i, e := range entries {
		for _, t := range published[i] {
			if e.Name != "" || !taken[t.Name] {
				kept[i], taken[t.Name] = append(kept[i], t), true
			}
		}
	}
	return kept
}
