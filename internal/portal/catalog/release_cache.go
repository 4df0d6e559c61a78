package catalog

import (
	"context"
	"errors"
	"sync"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/source"
)

const maxCached = 4096

// readError is why a source revision could not be read.
type readError struct {
	error
	// permanent means that the error is in the revision's files. Any other, such as a network error, may pass.
	permanent bool
	// absent means that the revision does not have the program at all.
	absent bool
}

func (f *readError) Unwrap() error { return f.error }

// readResult is the result of reading a source revision. Both fields are nil if the revision has not been read.
type readResult struct {
	info *releaseInfo
	err  *readError
}

// releaseCache reads each source revision of a program once.
type releaseCache struct {
	store *source.Store
	// thorough makes a scan read all recent versions, for Check. A server spreads them over several scans.
	thorough bool

	mu sync.Mutex
	// results has successes and permanent errors only.
	results map[string]readResult
}

func cacheKey(from origin, revision string) string { return from.String() + "\x00" + revision }

// cached returns what is known of a revision, without fetching it.
func (l *releaseCache) cached(from origin, revision string) readResult {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.results[cacheKey(from, revision)]
}

// read returns a revision's release, and makes sure that the source store has its tree.
func (l *releaseCache) read(ctx context.Context, from origin, revision string) (*releaseInfo, *readError) {
	v := l.cached(from, revision)
	if v.err != nil || v.info != nil && l.store.Has(v.info.Tree) {
		return v.info, v.err
	}
	if v = l.load(ctx, from, revision); v.err == nil || v.err.permanent {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.results == nil || len(l.results) >= maxCached {
			l.results = map[string]readResult{}
		}
		l.results[cacheKey(from, revision)] = v
	}
	return v.info, v.err
}

func (l *releaseCache) load(ctx context.Context, from origin, revision string) readResult {
	kept, err := from.fetch(ctx, l.store, revision)
	if err != nil {
		_, isTooLarge := errors.AsType[archive.LimitError](err)
		isAbsent := errors.Is(err, source.ErrNoFolder)
		return readResult{err: &readError{error: err, permanent: isAbsent || isTooLarge, absent: isAbsent}}
	}
	found, err := readRelease(kept)
	if err != nil {
		// The error is permanent only if the tree still exists: the store may have been pruned while the files were read.
		isWhole := l.store.Has(kept.Key)
		return readResult{err: &readError{error: err, permanent: isWhole, absent: isWhole && !hasManifest(kept.Tree.Path())}}
	}
	return readResult{info: found}
}
