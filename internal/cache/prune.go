package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/home"
)

const (
	maxBytesDefault = 5 << 30
	envMaxBytes     = "STACKYARD_MAX_CACHE_BYTES"
)

// Policy says what a prune keeps, besides what is in use. The zero Policy keeps nothing more.
type Policy struct {
	// MaxBytes keeps the most recently used entries that fit.
	MaxBytes int64
	// MinIdle keeps every entry that was used more recently than that.
	MinIdle time.Duration
	// DryRun only reports.
	DryRun bool
}

// Tally counts entries and the space that they take.
type Tally struct {
	Entries int   `json:"entries"`
	Bytes   int64 `json:"bytes"`
}

func (t *Tally) add(e entry) {
	if e.bytes > 0 {
		t.Entries++
		t.Bytes += e.bytes
	}
}

// Report is what a prune did with each entry.
type Report struct {
	Removed Tally `json:"removed"`
	// InUse would have been removed, but a running operation holds it.
	InUse Tally `json:"inUse"`
	Kept  Tally `json:"kept"`
}

// ParseSize reads a size such as 1048576, 512MiB or 2GB.
func ParseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size: write one such as 512MiB or 10GiB", text)
	}
	return int64(size), nil
}

// MaxBytes is the bound of the cache's size: 5 GiB, unless STACKYARD_MAX_CACHE_BYTES says otherwise.
func MaxBytes() (int64, error) {
	text := os.Getenv(envMaxBytes)
	if text == "" {
		return maxBytesDefault, nil
	}
	size, err := ParseSize(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", envMaxBytes, err)
	}
	return size, nil
}

// Trim brings the cache within MaxBytes. Call it after adding to the cache.
func Trim(ctx context.Context, dir home.Dir) error {
	defer activity.Begin("Trimming the cache")()
	limit, err := MaxBytes()
	if err == nil {
		_, err = Prune(ctx, dir, Policy{MaxBytes: limit})
	}
	return err
}

// KeepTrimmed trims at once and then hourly, until ctx ends. It is for servers, which fetch sources but never call Holds.Finish.
func KeepTrimmed(ctx context.Context, dir home.Dir, log *slog.Logger) {
	for ctx.Err() == nil {
		if err := Trim(ctx, dir); err != nil && ctx.Err() == nil {
			log.Warn("could not trim the cache", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Hour):
		}
	}
}

// Prune removes entries, the longest unused first, and what interrupted runs left behind.
// It never removes one that is held. It goes on after an entry that cannot be removed.
func Prune(ctx context.Context, dir home.Dir, policy Policy) (Report, error) {
	var report Report
	if !exists(dir.Cache()) {
		return report, nil
	}
	sizes := filepath.Join(dir.Cache(), "sizes.json")
	release, err := home.Lock(ctx, sizes, nil)
	if err != nil {
		return report, err
	}
	defer release()

	entries := slices.DeleteFunc(list(dir), func(e entry) bool { return e.isKey })
	total := measureAll(entries, sizes)
	// A run holds its work folder before its builds, so a build outlasts the folders that link to it.
	slices.SortStableFunc(entries, func(a, b entry) int { return a.lastUsed.Compare(b.lastUsed) })
	for _, leftovers := range []bool{true, false} {
		for _, e := range entries {
			if ctx.Err() != nil {
				return report, context.Cause(ctx)
			}
			if e.leftover != leftovers {
				continue
			}
			if !e.leftover && (total <= policy.MaxBytes || (policy.MinIdle > 0 && time.Since(e.lastUsed) < policy.MinIdle)) {
				report.Kept.add(e)
				continue
			}
			removed, removeErr := policy.remove(e)
			switch err = errors.Join(err, removeErr); {
			case removed:
				report.Removed.add(e)
				total -= e.bytes
			case removeErr == nil:
				report.InUse.add(e)
			}
		}
	}
	return report, errors.Join(err, policy.removeDanglingKeys(dir))
}

func (p Policy) remove(e entry) (bool, error) {
	if p.DryRun {
		return !e.isHeld(), nil
	}
	return e.remove()
}

func (p Policy) removeDanglingKeys(dir home.Dir) (err error) {
	for _, e := range listFolder(dir.Builds(), useSuffix, lockSuffix) {
		if !exists(e.path) {
			_, removeErr := p.remove(e)
			err = errors.Join(err, removeErr)
		}
	}
	return err
}

// measured is an entry's size, which is valid until the entry is used again.
type measured struct {
	Bytes    int64
	LastUsed time.Time
}

// measureAll sets each entry's size. It caches the sizes in file, and walks only the entries that were used since.
func measureAll(entries []entry, file string) (total int64) {
	var before map[string]measured
	if content, err := os.ReadFile(file); err != nil || json.Unmarshal(content, &before) != nil {
		before = nil
	}
	after := map[string]measured{}
	for i, e := range entries {
		size, known := before[e.path]
		if known = known && size.LastUsed.Equal(e.lastUsed); !known {
			// A held entry may still grow, so its size is not cached.
			known = !e.leftover && !e.isHeld()
			size = measured{Bytes: e.measure(), LastUsed: e.lastUsed}
		}
		if known {
			after[e.path] = size
		}
		entries[i].bytes = size.Bytes
		total += size.Bytes
	}
	// Errors are ignored: a prune must work on a full disk, and a damaged file only means measuring again.
	if content, err := json.Marshal(after); err == nil {
		_ = os.WriteFile(file, content, 0o600)
	}
	return total
}
