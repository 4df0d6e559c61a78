package process

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"

	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/confine"
)

// sandbox tells a supervisor how to confine its runner. The server writes it to the runner's folder.
type sandbox struct {
	Rules []confine.Rule
	// Work and Files are the folders of the runner's stack.
	Work, Files string
	// Env sends the runner's tools to the folders that it can write in.
	Env []string
}

func (f Folder) writeSandbox(box sandbox) error {
	content, err := json.Marshal(box)
	if err != nil {
		return err
	}
	return os.WriteFile(f.path(sandboxFile), content, 0o600)
}

// startRunner starts the runner, in its sandbox if it has one. The supervisor stays unconfined, and calls cleanUp once
// the runner has ended.
func (f Folder) startRunner(cmd *exec.Cmd) (cleanUp func(), err error) {
	content, err := os.ReadFile(f.path(sandboxFile))
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, cmd.Start()
	}
	var box sandbox
	if err := errors.Join(err, json.Unmarshal(content, &box)); err != nil {
		return nil, err
	}
	// Landlock binds a rule to the folder that exists now, so the cache must not prune and recreate it.
	holds := &cache.Holds{}
	if err := errors.Join(holds.Hold(box.Work), os.MkdirAll(box.Work, 0o700), os.MkdirAll(box.Files, 0o700)); err != nil {
		return nil, err
	}
	cmd.Env = append(os.Environ(), box.Env...)
	return func() {
		holds.Release()
		// Remove the folder only if it is empty, as when the stack has no File resource.
		_ = os.Remove(box.Files)
		f.removeTemp()
	}, confine.Start(cmd, box.Rules)
}

// tempPrefix starts the name of each confined runner's TMPDIR.
const tempPrefix = "stackyard-run-"

// makeTemp makes a TMPDIR outside the runner's folder, whose path would be too long for the sockets that providers put there.
func (f Folder) makeTemp() (string, error) {
	temp, err := os.MkdirTemp(absolute(os.TempDir()), tempPrefix)
	if err != nil {
		return "", err
	}
	return temp, os.Symlink(temp, f.path(tempLink))
}

func (f Folder) removeTemp() {
	if temp, err := os.Readlink(f.path(tempLink)); err == nil {
		_ = os.RemoveAll(temp)
	}
}
