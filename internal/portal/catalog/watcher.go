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
	// settleTime is how long a changed file must stay the same before it is used, since a half-written file can be valid
	// and lack its restrictions.
	settleTime = 100 * time.Millisecond
	// scanWait is how long a request waits for a scan. The scan goes on in the background for up to scanTimeout.
	scanWait    = 10 * time.Second
	scanTimeout = 3 * time.Minute
	// reloadWait is how long an edit is held back so that its new templates can appear with their versions.
	reloadWait = 2 * time.Second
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
	cache   *releaseCache
	current atomic.Pointer[Catalog]
	problem atomic.Pointer[string]

	// Scans use the watcher's context and not a request's, since several requests share each scan.
	ctx    context.Context
	cancel context.CancelFunc
	scans  sync.WaitGroup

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
	w := &Watcher{path: options.File, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), cache: &releaseCache{store: options.Sources}}
	text, findings := readText(w.path)
	var parsed *file
	if findings == nil {
		parsed, findings = parseFile(w.path, text)
	}
	if err := joinErrors(findings); err != nil {
		return nil, err
	}
	w.ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	w.text = text
	w.problem.Store(new(""))
	w.activate(ctx, parsed, scanWait)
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
			w.startScans("")
		}
	}
}

// Close stops all scanning. Current and Release still work.
func (w *Watcher) Close() {
	w.mu.Lock()
	w.cancel()
	w.mu.Unlock()
	w.scans.Wait()
}

// Refresh reloads the file if it has changed, and scans the source of a template, or all sources if template is "".
// It finds whatever was pushed before the call, unless the scan takes longer than scanWait.
func (w *Watcher) Refresh(ctx context.Context, template string) {
	w.reload(ctx)
	await(ctx, w.startScans(template), scanWait)
}

// Release returns what a version holds, and makes sure that the source store has its tree.
// The caller must not modify the result.
func (w *Watcher) Release(ctx context.Context, t *Template, v Version) (*Release, error) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	isNew := w.cache.cached(t.origin, v.Revision).err == nil
	found, failed := w.cache.read(ctx, t.origin, v.Revision)
	if failed != nil {
		if failed.permanent && isNew {
			// Scan again, so that the unreadable version is no longer offered.
			await(ctx, w.startScans(t.Name), scanWait)
		}
		return nil, fmt.Errorf("version %s of the template %s: %w", v.Name, t.Name, failed.error)
	}
	release := found.Release
	release.Version = v.Name
	return &release, nil
}

// VersionAt returns a branch or a commit of a template's repository as a version, without adding it to the template.
func (w *Watcher) VersionAt(ctx context.Context, t *Template, ref string) (Version, error) {
	if t.origin.ref.Kind != source.Git {
		return Version{}, fmt.Errorf("the source of %s is not a git repository, so it has no branches", t.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	listing, err := w.cache.store.List(ctx, t.origin.ref.At(ref))
	return Version{Name: ref, Revision: cmp.Or(listing.Tip, ref)}, err
}

// reload reads the file by its path each time, so that it notices a swapped symlink, as in a mounted ConfigMap.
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
	if err := joinErrors(findings); err != nil {
		if before := w.problem.Swap(new(err.Error())); *before != err.Error() {
			w.log.Error("the catalog's edit is refused, and the last good one stays", "problem", err)
		}
		return
	}
	w.activate(ctx, parsed, reloadWait)
	w.problem.Store(new(""))
	w.log.Info("the catalog is reloaded", "file", w.path)
}

// activate makes a parsed file the current catalog, once its new sources have been scanned or limit has passed.
func (w *Watcher) activate(ctx context.Context, parsed *file, limit time.Duration) {
	var trackers []*tracker
	var first []*pendingScan
	w.mu.Lock()
	for _, e := range parsed.entries {
		t := &tracker{entry: e}
		if earlier := find(w.trackers, func(t *tracker) bool { return t.entry.identity == e.identity }); earlier != nil {
			t.lastScan = earlier.lastScan
		}
		if started := w.requestScan(t); t.lastScan == nil {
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

// publish rebuilds the current catalog from the file and the latest scans. The caller holds mu.
func (w *Watcher) publish() {
	catalog := w.file.Catalog
	published := make([][]*Template, len(w.trackers))
	for i, t := range w.trackers {
		published[i] = t.entry.publish(t.lastScan)
	}
	catalog.Templates = slices.Concat(withoutShadowed(w.file.entries, published)...)
	w.current.Store(&catalog)
}

// withoutShadowed removes duplicate template names.
// An entry with that `name` wins, and otherwise the first entry whose source has it.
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
