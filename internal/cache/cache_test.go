package cache

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/home"
)

const entryBytes = 1 << 20

func fill(dir string) error {
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "data"), []byte(strings.Repeat("x", entryBytes)), 0o600))
}

// used makes an entry that no one holds, and that was last used some hours ago.
func used(t *testing.T, entry string, hours time.Duration) string {
	var holds Holds
	require.NoError(t, holds.Hold(entry))
	holds.Release()
	then := time.Now().Add(-hours * time.Hour)
	require.NoError(t, errors.Join(fill(entry), os.Chtimes(entry+useSuffix, then, then)))
	return entry
}

func prune(t *testing.T, dir home.Dir, policy Policy) Report {
	report, err := Prune(t.Context(), dir, policy)
	require.NoError(t, err)
	return report
}

func TestPruneTakesTheLongestUnusedFirst(t *testing.T) {
	dir := home.Dir(t.TempDir())
	oldest := used(t, filepath.Join(dir.Sources(), "git", "a"), 4)
	older := used(t, dir.Work("app", "dev.lock"), 3)
	newer := used(t, filepath.Join(dir.Builds(), "b"), 2)
	newest := used(t, dir.Work("app", "dev"), 1)
	left := func() (found []string) {
		for _, entry := range []string{oldest, older, newer, newest} {
			if exists(entry) {
				found = append(found, entry)
			}
		}
		return found
	}

	require.Equal(t, 4, prune(t, dir, Policy{DryRun: true}).Removed.Entries)
	require.Equal(t, 4, prune(t, dir, Policy{MaxBytes: 5 * entryBytes}).Kept.Entries)
	prune(t, dir, Policy{MinIdle: 210 * time.Minute})
	require.Equal(t, []string{older, newer, newest}, left())

	// Its use makes an entry the newest, and has it measured again.
	require.NoError(t, fill(filepath.Join(used(t, older, 0), "more")))
	prune(t, dir, Policy{MaxBytes: 5 * entryBytes / 2})
	require.Equal(t, []string{older}, left())
}

func TestPruneSparesWhatIsHeldAndWhatIsNoCache(t *testing.T) {
	dir, outside := home.Dir(t.TempDir()), t.TempDir()
	var holds Holds
	held, timedHold := used(t, dir.Work("app", "dev"), 1), used(t, filepath.Join(dir.Sources(), "git", "a"), 1)
	require.NoError(t, errors.Join(holds.Hold(held), (*Holds)(nil).Hold(timedHold)))
	busy, remove, err := Temp(filepath.Join(dir.Sources(), "tmp"))
	require.NoError(t, err)
	kept := []string{held, timedHold, busy, filepath.Join(outside, "dev"), dir.State(), dir.Keys(), dir.Files(), dir.Dependencies(), filepath.Join(string(dir), "portal")}
	for _, folder := range kept {
		require.NoError(t, fill(folder))
	}
	require.NoError(t, errors.Join(
		os.Symlink(outside, filepath.Join(dir.Works(), "linked")), os.Symlink(outside, dir.Work("app", "linked")),
		os.Symlink(outside, filepath.Join(used(t, dir.Work("app", "old"), 1), "link"))))

	require.Equal(t, 3, prune(t, dir, Policy{}).InUse.Entries)
	require.NoDirExists(t, dir.Work("app", "old"))
	for _, folder := range kept {
		require.FileExists(t, filepath.Join(folder, "data"))
	}
	holds.Release()
	remove()
	prune(t, dir, Policy{})
	require.NoDirExists(t, filepath.Dir(held))
}

func TestAServerTrimsAgainEveryHour(t *testing.T) {
	t.Setenv(envMaxBytes, "1KiB")
	dir := home.Dir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		go KeepTrimmed(t.Context(), dir, slog.Default())
		synctest.Wait()
		fetched := used(t, filepath.Join(dir.Sources(), "git", "a"), 1)
		<-time.After(time.Hour + time.Minute)
		require.NoDirExists(t, fetched)
	})
}

func TestLeftoversGoWhateverTheSize(t *testing.T) {
	dir := home.Dir(t.TempDir())
	builds := Builds{Home: dir, Holds: &Holds{}}
	finished, err := builds.Get(t.Context(), "key", fill)
	require.NoError(t, err)
	builds.Holds.Release()
	leftovers := []string{
		filepath.Join(dir.Sources(), "tmp", "download"), filepath.Join(dir.Builds(), buildPrefix+"killed"), dir.Work("app", trashPrefix+"half"),
	}
	for _, folder := range leftovers {
		require.NoError(t, errors.Join(fill(folder), os.Chmod(folder, 0o500)))
	}
	require.Equal(t, len(leftovers), prune(t, dir, Policy{MaxBytes: 1 << 40}).Removed.Entries)
	for _, folder := range leftovers {
		require.NoDirExists(t, folder)
	}
	require.DirExists(t, finished)

	prune(t, dir, Policy{})
	left, err := os.ReadDir(dir.Builds())
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestABuildIsMadeOnceAndFoundOnlyWhole(t *testing.T) {
	dir, failure := home.Dir(t.TempDir()), errors.New("half-way")
	builds := Builds{Home: dir, Holds: &Holds{}}
	_, err := builds.Get(t.Context(), "key", func(dir string) error { return errors.Join(fill(dir), failure) })
	require.ErrorIs(t, err, failure)

	var fills atomic.Int32
	var group sync.WaitGroup
	found := make([]string, 8)
	for i := range found {
		group.Go(func() {
			var err error
			found[i], err = Builds{Home: dir, Holds: &Holds{}}.Get(t.Context(), "key", func(dir string) error {
				fills.Add(1)
				return fill(dir)
			})
			assert.NoError(t, err)
		})
	}
	group.Wait()
	require.EqualValues(t, 1, fills.Load())
	added, err := builds.Add(t.Context(), func(dir string) (string, error) { return "key", fill(dir) })
	require.NoError(t, err)
	for _, other := range found {
		require.Equal(t, added, other)
	}
}

func TestUsersAndPrunesAtOnce(t *testing.T) {
	dir := home.Dir(t.TempDir())
	var users, pruners sync.WaitGroup
	var done atomic.Bool
	touch := func(dir string) error {
		return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "data"), nil, 0o600))
	}
	pruners.Go(func() {
		for !done.Load() {
			_, err := Prune(t.Context(), dir, Policy{})
			assert.NoError(t, err)
		}
	})
	for user := range 4 {
		users.Go(func() {
			for round := range 100 {
				holds, work := &Holds{}, dir.Work("app", fmt.Sprint(user%2))
				assert.NoError(t, errors.Join(holds.Hold(work), touch(work)))
				built, err := Builds{Home: dir, Holds: holds}.Get(t.Context(), fmt.Sprint(round%3), touch)
				assert.NoError(t, err)
				assert.FileExists(t, filepath.Join(built, "data"))
				assert.FileExists(t, filepath.Join(work, "data"))
				holds.Release()
			}
		})
	}
	users.Wait()
	done.Store(true)
	pruners.Wait()
}
