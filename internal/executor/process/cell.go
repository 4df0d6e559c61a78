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

// cell is what a server tells a supervisor about the confinement of its runner.
type cell struct {
	Rules []confine.Rule
	// Work and Files are the folders of the runner's stack.
	Work, Files string
	// Env sends the runner's tools to the folders that it can write in.
	Env []string
}

func (f Folder) writeCell(c cell) error {
	content, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return os.WriteFile(f.path(cellFile), content, 0o600)
}

// start starts the runner, in its cell if it has one. The supervisor stays outside, and calls leave once the runner has ended.
func (f Folder) start(cmd *exec.Cmd) (leave func(), err error) {
	content, err := os.ReadFile(f.path(cellFile))
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, cmd.Start()
	}
	var c cell
	if err := errors.Join(err, json.Unmarshal(content, &c)); err != nil {
		return nil, err
	}
	// A rule is for the folder that is there now, so no prune may remove that.
	holds := &cache.Holds{}
	if err := errors.Join(holds.Hold(c.Work), os.MkdirAll(c.Work, 0o700), os.MkdirAll(c.Files, 0o700)); err != nil {
		return nil, err
	}
	cmd.Env = append(os.Environ(), c.Env...)
	return func() {
		holds.Release()
		// This fails if the stack has any File.
		_ = os.Remove(c.Files)
		f.removeTemp()
	}, confine.Start(cmd, c.Rules)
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
