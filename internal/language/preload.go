package language

import (
	"embed"
	"os"
	"path/filepath"
)

//go:embed preload
var preloads embed.FS

// addPreloads has node run the scripts of the folder preload before the SDK.
// They go in a folder that ends with the operation, since compiled.js keeps its files beside itself.
func (p *nodeProgram) addPreloads() error {
	temp, err := p.launchers.temp()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(temp, "preload")
	if err != nil {
		return err
	}
	for _, name := range []string{"colours", "references", "lazy", "compiled"} {
		script, _ := preloads.ReadFile("preload/" + name + ".js")
		path := filepath.Join(dir, name+".cjs")
		if err := os.WriteFile(path, script, 0o600); err != nil {
			return err
		}
		// The SDK takes the long form, --require, for a loader of the user's own, and then leaves TypeScript modules to that.
		p.command = append(p.command, "-r", path)
	}
	return nil
}
