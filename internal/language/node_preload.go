package language

import (
	"embed"
	"os"
	"path/filepath"
)

const tsNodeCacheVariable = "TS_NODE_CACHE_DIRECTORY"

//go:embed preload
var preloads embed.FS

// addPreloads makes node run the scripts of the folder preload before Pulumi's SDK. They are written to a folder that
// is removed when the operation ends, since compiled.js keeps its cache beside itself.
func (p *nodeProgram) addPreloads() error {
	temp, err := p.launchers.temp()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(temp, "preload")
	if err != nil {
		return err
	}
	// ts-node keys its cache by one file's text, so in a later operation it would miss a change in the types or enums of another.
	p.variables = append(p.variables, tsNodeCacheVariable+"="+filepath.Join(dir, "ts-node"))
	for _, name := range []string{"colours", "references", "lazy", "compiled"} {
		script, _ := preloads.ReadFile("preload/" + name + ".js")
		path := filepath.Join(dir, name+".cjs")
		if err := os.WriteFile(path, script, 0o600); err != nil {
			return err
		}
		// Use -r: the SDK takes --require to mean that the user has a loader of their own, and then does not set up its TypeScript loader.
		p.command = append(p.command, "-r", path)
	}
	return nil
}
