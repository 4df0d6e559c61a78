package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/filemode"
	"github.com/go-git/go-git/v6/plumbing/object"
	"github.com/go-git/go-git/v6/plumbing/protocol/packp"
	"github.com/go-git/go-git/v6/plumbing/transport"
	"github.com/go-git/go-git/v6/storage/memory"
)

// pushTries is how often one Commit starts again after someone else has moved the branch.
const pushTries = 5

// GitFolder is a folder on a branch of a git repository. Neither need exist yet.
type GitFolder struct {
	// Repository is a server's address, a file:// URL or a path. Path is slash-separated, and "." for the top.
	Repository, Branch, Path string
}

// Change replaces one subfolder of a GitFolder.
type Change struct {
	Name string `json:"name"`
	// Archive is a tar.gz of its new content, or empty to remove it.
	Archive []byte    `json:"archive,omitempty"`
	Author  string    `json:"author"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
}

// Committer commits to a GitFolder, one Change at a time. It never forces a push, and leaves other files as they are.
type Committer struct {
	GitFolder
	// Store lends room for work in progress.
	Store *Store

	// last spares a fetch for as long as no one else pushes.
	last branchState
}

// branchState is a commit, with the entries of its top folder and of each one on the way down to the GitFolder.
type branchState struct {
	commit plumbing.Hash
	levels [][]object.TreeEntry
}

// Commit pushes a change, unless the branch already holds the same.
func (c *Committer) Commit(ctx context.Context, change Change) error {
	f, err := c.fetcher()
	if err != nil {
		return err
	}
	names := strings.Split(path.Join(c.Path, change.Name), "/")
	var refused error
	for try := range pushTries {
		before := c.last.commit
		if err := c.catchUp(ctx, f, names); err != nil {
			return fmt.Errorf("reading %s: %w", f.ref.location(), err)
		}
		if try > 0 && c.last.commit == before {
			break
		}
		next, pack, err := c.last.with(change, names)
		if err != nil || pack == nil {
			return err
		}
		command := &packp.Command{Name: plumbing.NewBranchReferenceName(c.Branch), Old: c.last.commit, New: next.commit}
		if refused = f.push(ctx, command, pack); refused == nil {
			c.last = next
			return nil
		}
	}
	return fmt.Errorf("pushing to %s: %w", f.ref.location(), refused)
}

func (c *Committer) fetcher() (fetcher, error) {
	ref := Ref{Kind: Git, path: strings.TrimPrefix(c.Repository, "file://")}
	if !filepath.IsAbs(ref.path) {
		var err error
		if ref, err = parseRepository(c.Repository); err != nil {
			return fetcher{}, err
		}
	}
	f, err := c.Store.fetcher(ref)
	// It is the size of a fleet, not of one program, and is never unpacked.
	f.limits = Limits{MaxBytes: bytesCeiling, MaxEntries: math.MaxInt32}
	return f, err
}

func (c *Committer) catchUp(ctx context.Context, f fetcher, names []string) error {
	repo := f.repository(1)
	defer repo.close()
	refs, err := repo.refs(ctx)
	if err != nil && !errors.Is(err, errEmptyRepository) {
		return err
	}
	state := branchState{commit: refs[branchPrefix+c.Branch].object, levels: make([][]object.TreeEntry, len(names))}
	if state.commit.IsZero() {
		c.last = state
	}
	if state.commit == c.last.commit {
		return nil
	}
	objects, err := repo.objects(ctx, state.commit.String())
	if err != nil {
		return err
	}
	commit, err := object.GetCommit(objects, state.commit)
	if err != nil {
		return err
	}
	for level, hash := 0, commit.TreeHash; level < len(names); level++ {
		tree, err := object.GetTree(objects, hash)
		if err != nil {
			return err
		}
		state.levels[level] = tree.Entries
		i := slices.IndexFunc(tree.Entries, func(entry object.TreeEntry) bool { return entry.Name == names[level] && entry.Mode == filemode.Dir })
		if i < 0 {
			break
		}
		hash = tree.Entries[i].Hash
	}
	c.last = state
	return nil
}

func (f fetcher) push(ctx context.Context, command *packp.Command, pack []byte) error {
	var session transport.Session
	var err error
	if f.ref.IsLocal() {
		session, err = receiveLocally(ctx, f.ref.path)
	} else {
		session, err = pushing.dialAsUser(ctx, f.ref.remote)
	}
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	return errGitTransfer(session.Push(ctx, memory.NewStorage(), &transport.PushRequest{
		Commands: []*packp.Command{command}, Packfile: io.NopCloser(bytes.NewReader(pack)),
	}))
}

// receiveLocally runs git itself, since the library neither takes git's locks nor runs its hooks.
func receiveLocally(ctx context.Context, repository string) (transport.Session, error) {
	conn := &processConn{command: exec.CommandContext(ctx, "git", "receive-pack", repository)}
	var stdinErr, stdoutErr error
	conn.stdin, stdinErr = conn.command.StdinPipe()
	conn.stdout, stdoutErr = conn.command.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, conn.command.Start()); err != nil {
		return nil, fmt.Errorf("a repository on this machine needs git: %w", err)
	}
	return pushing.openStream(conn)
}

type processConn struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	stdout  io.Reader
}

func (c *processConn) Reader() io.Reader      { return c.stdout }
func (c *processConn) Writer() io.WriteCloser { return c.stdin }

func (c *processConn) Close() error {
	_ = c.stdin.Close()
	return c.command.Wait()
}
