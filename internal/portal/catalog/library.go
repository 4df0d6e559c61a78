package catalog

import (
	"context"
	"errors"
	"sync"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/source"
)

const maxRemembered = 4096

// fault is why a revision could not be read.
type fault struct {
	error
	// lasting says that the fault is in the revision's files. Any other, such as the network's, may pass.
	lasting bool
	// absent says that the revision does not have the program at all.
	absent bool
}

func (f *fault) Unwrap() error { return f.error }

// verdict is what came of reading a revision: one of the two, or neither if that is not known.
type verdict struct {
	reading *reading
	fault   *fault
}

// library reads each revision of a program once.
type library struct {
	store *source.Store
	// thorough is for a check, which reads all recent versions at once. A server spreads them over its looks.
	thorough bool

	mu sync.Mutex
	// verdicts have no fault that may pass.
	verdicts map[string]verdict
}

func verdictKey(from origin, revision string) string { return from.String() + "\x00" + revision }

// recall fetches nothing.
func (l *library) recall(from origin, revision string) verdict {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.verdicts[verdictKey(from, revision)]
}

// read also sees to it that the store has the revision's tree.
func (l *library) read(ctx context.Context, from origin, revision string) (*reading, *fault) {
	v := l.recall(from, revision)
	if v.fault != nil || v.reading != nil && l.store.Has(v.reading.Tree) {
		return v.reading, v.fault
	}
	if v = l.judge(ctx, from, revision); v.fault == nil || v.fault.lasting {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.verdicts == nil || len(l.verdicts) >= maxRemembered {
			l.verdicts = map[string]verdict{}
		}
		l.verdicts[verdictKey(from, revision)] = v
	}
	return v.reading, v.fault
}

func (l *library) judge(ctx context.Context, from origin, revision string) verdict {
	kept, err := from.keep(ctx, l.store, revision)
	if err != nil {
		_, isTooLarge := errors.AsType[archive.LimitError](err)
		isAbsent := errors.Is(err, source.ErrNoFolder)
		return verdict{fault: &fault{error: err, lasting: isAbsent || isTooLarge, absent: isAbsent}}
	}
	found, err := readKept(kept)
	if err != nil {
		// The cache may have been pruned while the files were read.
		isWhole := l.store.Has(kept.Key)
		return verdict{fault: &fault{error: err, lasting: isWhole, absent: isWhole && !hasManifest(kept.Tree.Path())}}
	}
	return verdict{reading: found}
}
