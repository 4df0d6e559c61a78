package language

import (
	"bytes"
	_ "embed"
	"errors"
	"os"
	"path/filepath"
)

var (
	//go:embed preload/colours.js
	coloursPreload []byte
	//go:embed preload/references.js
	referencesPreload []byte
	//go:embed preload/lazy.js
	lazyPreload []byte
)

// addPreloads has node run the scripts of the folder preload before the SDK.
func (p *nodeProgram) addPreloads() error {
	return errors.Join(p.addPreload("colours.cjs", coloursPreload), p.addPreload("references.cjs", referencesPreload), p.addPreload("lazy.cjs", lazyPreload))
}

func (p *nodeProgram) addPreload(name string, script []byte) error {
	path := filepath.Join(p.scratch, name)
	// The SDK takes the long form, --require, for a loader of the user's own, and then leaves TypeScript modules to that.
	p.command = append(p.command, "-r", path)
	// Another run of this program may be reading it.
	if present, _ := os.ReadFile(path); bytes.Equal(present, script) {
		return nil
	}
	if err := os.MkdirAll(p.scratch, 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, script, 0o600)
}
