package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func newCommitter(t *testing.T, repository string) *Committer {
	return &Committer{Folder: Folder{Repository: repository, Branch: "mirror", Path: "live/all"}, TempDir: t.TempDir()}
}

func changeOf(t *testing.T, name string, files sourcetest.Files) Change {
	return Change{Name: name, Archive: sourcetest.TarGz(t, files), Author: "a <b>\ncommitter c", Message: "Change " + name, At: time.Now()}
}

func TestACommitterReplacesOnlyItsOwnFolder(t *testing.T) {
	for name, serve := range map[string]func(*sourcetest.Repo) (string, []string){
		"path": func(r *sourcetest.Repo) (string, []string) { return r.Dir, nil },
		"http": func(r *sourcetest.Repo) (string, []string) { s := r.ServeOverHTTP("token"); return s.URL, s.Env },
		"ssh":  func(r *sourcetest.Repo) (string, []string) { s := r.ServeOverSSH(); return s.URL, s.Env },
	} {
		t.Run(name, func(t *testing.T) {
			repo := sourcetest.NewRepo(t)
			repo.Git("config", "http.receivepack", "true")
			repo.Git("config", "receive.fsckObjects", "true")
			address, env := serve(repo)
			sourcetest.Setenv(t, env)
			one, other := newCommitter(t, address), newCommitter(t, address)
			paths := func() []string { return strings.Fields(repo.Git("ls-tree", "-r", "--name-only", "mirror")) }

			require.NoError(t, one.Commit(t.Context(), changeOf(t, "blog", sourcetest.Files{"old.txt": ""})))
			require.NoError(t, other.Commit(t.Context(), changeOf(t, "blog-2", sourcetest.Files{"a": ""})))
			change := changeOf(t, "blog", sourcetest.Files{"a.txt": "", "a/b/c": "deep"})
			require.NoError(t, one.Commit(t.Context(), change))
			require.NoError(t, other.Commit(t.Context(), change))
			require.Equal(t, []string{"live/all/blog-2/a", "live/all/blog/a.txt", "live/all/blog/a/b/c"}, paths())
			require.Equal(t, "3", repo.Git("rev-list", "--count", "mirror"))
			require.Equal(t, "a b committer c", repo.Git("log", "-1", "--format=%an", "mirror"))

			require.NoError(t, one.Commit(t.Context(), Change{Name: "blog", At: time.Now()}))
			require.NoError(t, one.Commit(t.Context(), Change{Name: "blog-2", At: time.Now()}))
			require.Empty(t, paths())
			repo.Git("fsck", "--strict")
		})
	}
}

func TestConcurrentCommittersLoseNothing(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	var committers sync.WaitGroup
	for i := range pushTries - 1 {
		committer, change := newCommitter(t, repo.Dir), changeOf(t, fmt.Sprint("site-", i), sourcetest.Files{"a": ""})
		committers.Go(func() {
			// A Committer that finds the branch locked, and then unchanged, gives up. Retrying is up to its caller.
			err := committer.Commit(t.Context(), change)
			for try := 0; err != nil && try < 100; try++ {
				err = committer.Commit(t.Context(), change)
			}
			assert.NoError(t, err)
		})
	}
	committers.Wait()
	require.Len(t, strings.Fields(repo.Git("ls-tree", "-r", "--name-only", "mirror")), pushTries-1)
}

func TestARefusedPushIsReported(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	hooks := filepath.Join(repo.Dir, ".git", "hooks")
	require.NoError(t, os.MkdirAll(hooks, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(hooks, "pre-receive"), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	require.ErrorContains(t, newCommitter(t, repo.Dir).Commit(t.Context(), changeOf(t, "blog", sourcetest.Files{"a": ""})), "hook declined")
}
