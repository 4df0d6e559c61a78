package state

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// The files of a journal that was set aside.
const (
	asideSuffix  = ".aside"
	exportSuffix = ".export.json"
)

// parallelRequests bounds the reads and deletes of a journal's parts.
const parallelRequests = 16

func journalPrefix(name Name) string { return journalsFolder + name.String() + "/" }

// journalFiles are the objects of one update's journal. In a folder the journal is one part, which grows. Other stores
// cannot append, so each write there makes a new part.
type journalFiles struct {
	store *store
	name  Name
	id    string
	// parts are the keys of the parts, in order. The last may belong to a write that failed.
	parts []string
	// aside is set if the parts have been joined into one object that is never replayed.
	aside bool

	// file is the open part, in a folder.
	file *os.File
}

func newJournalFiles(store *store, name Name) *journalFiles {
	id := time.Now().UTC().Format("20060102T150405Z") + "-" + strings.ToLower(rand.Text()[:8])
	return &journalFiles{store: store, name: name, id: id}
}

func (j *journalFiles) key(suffix string) string { return journalPrefix(j.name) + j.id + suffix }

func (j *journalFiles) partKey(index int) string { return j.key(fmt.Sprintf(".%09d", index)) }

// findJournals returns a stack's journals, oldest first.
func findJournals(ctx context.Context, store *store, name Name) ([]*journalFiles, error) {
	keys, err := store.keys(ctx, journalPrefix(name))
	if err != nil {
		return nil, fmt.Errorf("listing the journals of %s: %w", name, err)
	}
	slices.Sort(keys)
	byID := map[string]*journalFiles{}
	for _, key := range keys {
		id, suffix, _ := strings.Cut(strings.TrimPrefix(key, journalPrefix(name)), ".")
		_, notPart := strconv.ParseUint(suffix, 10, 32)
		if notPart != nil && "."+suffix != asideSuffix {
			continue
		}
		if byID[id] == nil {
			byID[id] = &journalFiles{store: store, name: name, id: id}
		}
		if notPart == nil {
			byID[id].parts = append(byID[id].parts, key)
		} else {
			byID[id].aside = true
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *journalFiles) int { return strings.Compare(a.id, b.id) }), nil
}

// append returns once lines are durable.
func (j *journalFiles) append(ctx context.Context, lines []byte) error {
	if j.file == nil {
		j.parts = append(j.parts, j.partKey(len(j.parts)))
	}
	key := j.parts[len(j.parts)-1]
	if j.store.folder == nil {
		return j.store.write(ctx, j.name, key, lines)
	}
	var err error
	if j.file != nil {
		// Do not retry: after a failed sync, the next may report success for data that the kernel dropped.
		err = appendDurably(j.file, lines)
	} else if err = j.store.put(ctx, j.name, key, lines); err == nil {
		// The first write is atomic, so a journal that lacks its start record can only be damaged.
		j.file, err = os.OpenFile(j.store.folder.path(key), os.O_WRONLY|os.O_APPEND, 0)
	}
	if err != nil {
		return fmt.Errorf("writing the journal: %w", err)
	}
	return nil
}

// close ignores errors, since every record that matters has been synced.
func (j *journalFiles) close() {
	if j.file != nil {
		_ = j.file.Close()
	}
}

// isRemoved reports whether the journal's removal has begun.
func (j *journalFiles) isRemoved() bool { return !j.aside && j.parts[0] != j.partKey(0) }

// read returns the whole journal.
func (j *journalFiles) read(ctx context.Context) ([]byte, error) {
	keys := j.parts
	if j.aside {
		keys = []string{j.key(asideSuffix)}
	}
	parts := make([][]byte, len(keys))
	err := inParallel(keys, func(i int, key string) (err error) {
		parts[i], err = j.store.bucket.ReadAll(ctx, key)
		return err
	})
	return bytes.Join(parts, nil), err
}

// removeParts removes the first part before the others, so that an interrupted removal never looks like a journal.
func (j *journalFiles) removeParts(ctx context.Context) error {
	if len(j.parts) == 0 {
		return nil
	}
	if err := j.store.remove(ctx, j.parts[0]); err != nil {
		return err
	}
	err := inParallel(j.parts[1:], func(_ int, key string) error { return j.store.remove(ctx, key) })
	j.prune()
	return err
}

func (j *journalFiles) removeAside(ctx context.Context) error {
	defer j.prune()
	if err := errors.Join(j.removeParts(ctx), j.store.remove(ctx, j.key(exportSuffix))); err != nil {
		return err
	}
	return j.store.remove(ctx, j.key(asideSuffix))
}

func (j *journalFiles) prune() {
	if j.store.folder != nil {
		j.store.folder.pruneJournals(j.name)
	}
}

func inParallel(keys []string, do func(i int, key string) error) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for i, key := range keys {
		group.Go(func() error { return do(i, key) })
	}
	return group.Wait()
}
