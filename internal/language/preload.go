package language

import (
	"bytes"
	_ "embed"
	"os"
	"path/filepath"
)

//go:embed preload.js
var nodePreload []byte

// addPreload has node run preload.js before the SDK.
func (p *nodeProgram) addPreload() error {
	path := filepath.Join(p.scratch, "preload.cjs")
	p.command = append(p.command, "--require", path)
	// Another run of this program may be reading it.
	if present, _ := os.ReadFile(path); bytes.Equal(present, nodePreload) {
		return nil
	}
	if err := os.MkdirAll(p.scratch, 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nodePreload, 0o600)
}
