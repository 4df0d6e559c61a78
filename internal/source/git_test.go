package source

import (
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

// eachTransport runs test with a new repository, its address, and a way to put it out of reach.
func eachTransport(t *testing.T, test func(t *testing.T, repo *sourcetest.Repo, address string, vanish func())) {
	for _, name := range []string{"file", "http", "http v0", "ssh", "ssh v0"} {
		t.Run(name, func(t *testing.T) {
			repo := sourcetest.NewRepo(t)
			repo.OldProtocol = strings.HasSuffix(name, "v0")
			switch {
			case strings.HasPrefix(name, "http"):
				server := repo.ServeOverHTTP("")
				test(t, repo, server.URL, server.Close)
			case strings.HasPrefix(name, "ssh"):
				server := repo.ServeOverSSH()
				sourcetest.Setenv(t, server.Env)
				test(t, repo, server.URL, server.Close)
			default:
				test(t, repo, repo.FileURL()+"/.git", func() { require.NoError(t, os.RemoveAll(repo.Dir)) })
			}
		})
	}
}

func TestGitRefs(t *testing.T) {
	eachTransport(t, func(t *testing.T, repo *sourcetest.Repo, address string, _ func()) {
		repo.Git("branch", "--move", "trunk")
		// Versions of a long file, so that history has deltas.
		commit := func(version string) string {
			return repo.Commit(files{"bucket/v": version, "x/bucket/v": version, "long": strings.Repeat("a line\n", 999) + version})
		}
		old, annotated := commit("old"), commit("annotated")
		repo.Tag("v1.2.0")
		light := commit("light")
		repo.Git("tag", "feature")
		slashed := commit("slashed")
		repo.Git("branch", "feature/x")
		repo.Git("branch", "v1.2.0")
		pull := commit("pull")
		repo.Git("update-ref", "refs/pull/7/head", pull)
		repo.Git("gc", "--quiet")
		head := commit("head")

		for _, tc := range []struct{ suffix, commit, dir, version string }{
			{"", head, ".", "head"},
			{"/x/bucket", head, "x/bucket", "head"},
			{"/tree/trunk", head, ".", "head"},
			{"/-/tree/v1.2.0/bucket", annotated, "bucket", "annotated"},
			{"/tree/feature/bucket", light, "bucket", "light"},
			{"/tree/feature/x/bucket", slashed, "bucket", "slashed"},
			{"/tree/" + old + "/bucket", old, "bucket", "old"},
			{"/tree/" + old[:8] + "/x/bucket", old, "x/bucket", "old"},
			{"//bucket?ref=v1.2.0", annotated, "bucket", "annotated"},
			{"?ref=refs/heads/v1.2.0", slashed, ".", "slashed"},
			{"?ref=refs/pull/7/head", pull, ".", "pull"},
			{"?ref=" + strings.ToUpper(annotated), annotated, ".", "annotated"},
			{"?ref=" + old[:7], old, ".", "old"},
			{"?ref=" + head[:7], head, ".", "head"},
		} {
			tree := mustFetch(t, newStore(t), address+tc.suffix, "")
			assert.Equal(t, []string{tc.commit, tc.dir, tc.version},
				[]string{tree.Revision, tree.Dir, readFiles(t, tree.Root)["bucket/v"]}, tc.suffix)
		}

		missing := strings.Repeat("1", 40)
		for suffix, want := range map[string]string{
			"?ref=v1.3":         `there is no branch, tag or commit "v1.3"; the repository has v1.2.0`,
			"?ref=" + missing:   fmt.Sprintf("there is no branch, tag or commit %q", missing),
			"?ref=1111111":      `there is no branch, tag or commit "1111111"`,
			"/tree/trnuk/x":     `no branch, tag or commit matches the start of "trnuk/x"; the repository has trunk`,
			"//x/buckets":       `it has no folder "x/buckets"; it has x/bucket`,
			"/tree/trunk/long/": `it has no folder "long"`,
		} {
			assert.Contains(t, refusal(t, newStore(t), address+suffix, ""), want)
		}
	})
}

func TestGitMovedBranchAndPinnedCommit(t *testing.T) {
	eachTransport(t, func(t *testing.T, repo *sourcetest.Repo, address string, vanish func()) {
		store, text := newStore(t), address+"/tree/release/1/bucket"
		assert.Contains(t, refusal(t, store, address, ""), "no commits")

		repo.Git("branch", "--move", "release/1")
		first := repo.Commit(project)
		tree := mustFetch(t, store, text, "")
		assert.Equal(t, []string{first, "bucket", "bucket"}, []string{tree.Revision, tree.Dir, tree.Name})
		assert.Equal(t, project, readFiles(t, tree.Root))
		assert.Equal(t, "infra", mustFetch(t, store, address, "").Name)

		second := repo.Commit(files{"new": ""})
		assert.Equal(t, second, mustFetch(t, store, text, "").Revision)
		assert.Equal(t, project, readFiles(t, mustFetch(t, newStore(t), text, first).Root))

		repo.Git("branch", "--move", "renamed")
		assert.Equal(t, "bucket", mustFetch(t, newStore(t), text, first).Dir, "a pinned commit outlives its branch")
		assert.Contains(t, refusal(t, store, text, "main"), "not a commit")

		vanish()
		assert.Equal(t, tree, mustFetch(t, store, text, first))
		assert.Equal(t, tree.Root, mustFetch(t, store, address+"?ref="+first, "").Root)
	})
}

func TestGitOverHTTPS(t *testing.T) {
	server := httptest.NewUnstartedServer(committed(t, project).Handler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	text := server.URL + "/acme/infra/tree/main/bucket"
	assert.Contains(t, refusal(t, newStore(t), text, ""), "certificate")

	original := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = original })
	http.DefaultTransport = server.Client().Transport
	assert.Equal(t, project, readFiles(t, mustFetch(t, newStore(t), text, "").Root))
}

// Large objects take another path through the library, and similar ones arrive as deltas.
func TestGitLargeSimilarFiles(t *testing.T) {
	var text strings.Builder
	for i := 0; text.Len() < 2*mebibyte; i++ {
		fmt.Fprintln(&text, i)
	}
	content := files{"a": text.String(), "b": text.String() + "b", "c": "c" + text.String()}
	eachTransport(t, func(t *testing.T, repo *sourcetest.Repo, address string, _ func()) {
		repo.Commit(content)
		repo.Git("gc", "--quiet")
		assert.True(t, maps.Equal(content, readFiles(t, mustFetch(t, newStore(t), address, "").Root)))

		store := &Store{Dir: t.TempDir(), Limits: archive.Limits{MaxBytes: 3 * mebibyte, MaxEntries: 10}}
		assert.Contains(t, refusal(t, store, address, ""), "its content is larger than the limit of 3 MiB")
	})
}

func TestGitNeedsNoGitBinary(t *testing.T) {
	repo := committed(t, project)
	clone := filepath.Join(t.TempDir(), "borrowing")
	repo.Git("clone", "--shared", ".", clone)
	t.Setenv("PATH", t.TempDir())
	for _, text := range []string{repo.FileURL(), "file://" + clone} {
		assert.Equal(t, project, readFiles(t, mustFetch(t, newStore(t), text, "").Root))
	}
}

func TestGitMissingRepository(t *testing.T) {
	repo := committed(t, project)
	overSSH := repo.ServeOverSSH()
	sourcetest.Setenv(t, overSSH.Env)
	for text, want := range map[string]string{
		repo.FileURL() + "/bucket":                              "no git repository at that path",
		"http://" + repo.ServeOverHTTP("").Host + "/acme/other": "no such repository",
		"ssh://" + overSSH.Host + "/acme/other":                 `the server answered "no such repository`,
	} {
		assert.Contains(t, refusal(t, newStore(t), text, ""), want)
	}
}

func TestGitSubmodulesAndLFS(t *testing.T) {
	pointer := "version https://git-lfs.github.com/spec/v1\noid " + someDigest + "\nsize 12\n"
	repo := sourcetest.NewRepo(t)
	commit := repo.Commit(files{"site/logo.png": pointer, "site-2/main.go": ""})
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+",site/theme")
	repo.Git("commit", "--message=Add a submodule")
	store := newStore(t)

	tree := mustFetch(t, store, repo.FileURL()+"//site", "")
	for _, name := range []string{"logo.png", "theme"} {
		_, err := os.Stat(filepath.Join(tree.Path(), name))
		assert.ErrorIs(t, err, os.ErrNotExist)
	}
	require.Len(t, tree.Warnings, 2)
	assert.Contains(t, tree.Warnings[0], "submodules are not fetched (site/theme)")
	assert.Contains(t, tree.Warnings[1], "LFS files are not fetched (site/logo.png)")

	assert.Empty(t, mustFetch(t, store, repo.FileURL()+"//site-2", "").Warnings)
	assert.Contains(t, refusal(t, store, repo.FileURL()+"//site/theme/dark", ""), `"site/theme" is a git submodule`)
}

func TestOfficialTemplates(t *testing.T) {
	assert.Equal(t, officialTemplates, mustParse(t, "aws-go").location())

	repo := sourcetest.NewRepo(t)
	old := repo.Commit(files{"aws-go/Pulumi.yaml": "", "aws-typescript/Pulumi.yaml": ""})
	repo.Git("branch", "old")
	head := repo.Commit(nil)
	address := repo.ServeOverHTTP("").URL
	for name, tc := range map[string]struct {
		env    []string
		commit string
	}{
		"ours":        {[]string{envTemplates + "=" + address, envPulumiTemplates + "=file:///nowhere"}, head},
		"with a ref":  {[]string{envTemplates + "=" + address + "/tree/old"}, old},
		"a local one": {[]string{envTemplates + "=" + repo.Dir}, head},
		"Pulumi's":    {[]string{envPulumiTemplates + "=" + address, envPulumiTemplateRef + "=old"}, old},
	} {
		t.Run(name, func(t *testing.T) {
			sourcetest.Setenv(t, tc.env)
			tree := mustFetch(t, newStore(t), "aws-typescript", "")
			assert.Equal(t, []string{tc.commit, "aws-typescript", "aws-typescript"}, []string{tree.Revision, tree.Dir, tree.Name})
			assert.Regexp(t, `no folder "aws-typo" here, and no official template .*; it has aws-typescript, aws-go`,
				refusal(t, newStore(t), "aws-typo", ""))
		})
	}
}

// mebibyte is the size past which git objects are streamed.
const mebibyte = 1 << 20
