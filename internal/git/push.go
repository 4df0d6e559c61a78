package git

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

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/network"
)

// pushTries is how often one Commit starts again after someone else has moved the branch.
const pushTries = 5

// Folder is a folder on a branch of a git repository. Neither need exist yet.
type Folder struct {
	// Repository is a server's address, a file:// URL or a path. Path is slash-separated, and "." for the top.
	Repository, Branch, Path string
}

// Change replaces one subfolder of a Folder.
type Change struct {
	Name string `json:"name"`
	// Archive is a tar.gz of its new content, or empty to remove it.
	Archive []byte    `json:"archive,omitempty"`
	Author  string    `json:"author"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
}

// Committer commits to a Folder, one Change at a time. It never forces a push, and leaves other files as they are.
type Committer struct {
	Folder
	// TempDir is a folder for temporary files.
	TempDir string

	// last caches the branch's state, which saves a fetch until someone else pushes.
	last branchState
}

// branchState is a commit, with the entries of its top folder and of each one on the way down to the Folder.
type branchState struct {
	commit plumbing.Hash
	levels [][]object.TreeEntry
}

// Commit pushes a change, unless the branch already holds the same.
func (c *Committer) Commit(ctx context.Context, change Change) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	names := strings.Split(path.Join(c.Path, change.Name), "/")
	var refused error
	for try := range pushTries {
		before := c.last.commit
		if err := c.fetchBranch(ctx, options, names); err != nil {
			return fmt.Errorf("reading %s: %w", options.location(), err)
		}
		if try > 0 && c.last.commit == before {
			break
		}
		next, pack, err := c.last.apply(change, names)
		if err != nil || pack == nil {
			return err
		}
		command := &packp.Command{Name: plumbing.NewBranchReferenceName(c.Branch), Old: c.last.commit, New: next.commit}
		if refused = push(ctx, options, command, pack); refused == nil {
			c.last = next
			return nil
		}
	}
	return fmt.Errorf("pushing to %s: %w", options.location(), refused)
}

func (c *Committer) options() (_ Options, err error) {
	// Lift the size limits: this repository holds many programs, and is never unpacked.
	options := Options{Depth: 1, TempDir: c.TempDir, Limits: archive.Limits{MaxBytes: archive.BytesCeiling, MaxEntries: math.MaxInt32}}
	if path := strings.TrimPrefix(c.Repository, "file://"); filepath.IsAbs(path) {
		options.Path = path
	} else {
		options.URL, err = ParseAddress(c.Repository)
	}
	return options, err
}

func (o Options) location() string {
	if o.URL == nil {
		return o.Path
	}
	return network.Location(o.URL)
}

func (c *Committer) fetchBranch(ctx context.Context, options Options, names []string) error {
	repo := Open(options)
	defer repo.Close()
	refs, err := repo.Refs(ctx)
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

func push(ctx context.Context, to Options, command *packp.Command, pack []byte) error {
	var session transport.Session
	var err error
	if to.URL == nil {
		session, err = receiveLocally(ctx, to.Path)
	} else {
		session, err = pushing.dialAsUser(ctx, to.URL)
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
