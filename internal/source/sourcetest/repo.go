package sourcetest

import (
	"bytes"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// RepoPath is the path at which a [Repo]'s servers offer it, with or without ".git".
const RepoPath = "acme/infra"

// Repo is a git repository with a working tree, driven by the real git binary.
type Repo struct {
	// Dir is the working tree. Its last element is "infra".
	Dir string
	// OldProtocol makes servers started afterwards ignore a request for git's protocol version 2.
	OldProtocol bool

	t testing.TB
}

// NeedGit skips a test under -short, which is for the tests that need only Go.
func NeedGit(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs git")
	}
}

// NewRepo creates a repository with no commits, on the branch main.
func NewRepo(t testing.TB) *Repo {
	t.Helper()
	NeedGit(t)
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	repo := &Repo{Dir: filepath.Join(root, "infra"), t: t}
	require.NoError(t, os.Mkdir(repo.Dir, 0o755))
	repo.Git("init", "--quiet", "--initial-branch=main", "--template=")
	return repo
}

// Git runs git in the working tree and gives its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	var stderr bytes.Buffer
	command := exec.Command("git", args...)
	command.Dir, command.Env, command.Stderr = r.Dir, gitEnv(), &stderr
	output, err := command.Output()
	require.NoError(r.t, err, "git %s: %s", strings.Join(args, " "), &stderr)
	return strings.TrimSpace(string(output))
}

// Commit writes files, commits the whole working tree, and gives the commit.
func (r *Repo) Commit(files Files) string {
	r.t.Helper()
	WriteFiles(r.t, r.Dir, files)
	r.Git("add", "--all", "--force")
	r.Git("commit", "--quiet", "--allow-empty", "--message=Change files")
	return r.Git("rev-parse", "HEAD")
}

// Tag puts an annotated tag on the last commit, moving it if it exists.
func (r *Repo) Tag(name string) {
	r.t.Helper()
	r.Git("tag", "--force", "--annotate", "--message="+name, name)
}

// FileURL is the repository's file:// address.
func (r *Repo) FileURL() string {
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(r.Dir)}).String()
}

// gitEnv keeps git away from the user's configuration and from any repository around the test.
func gitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

// Setenv sets NAME=VALUE pairs in this process until the test ends.
func Setenv(t testing.TB, env []string) {
	t.Helper()
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}
