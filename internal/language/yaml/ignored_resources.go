package yaml

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"

	goyaml "gopkg.in/yaml.v3"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// checkPassedOver refuses resources in a file that the interpreter does not run, since an update would delete them.
func (s Source) checkPassedOver() error {
	var run []string
	for _, path := range s.Files {
		target, _ := program.RealPath(path)
		run = append(run, target)
	}
	paths := slices.Clone(s.PassedOver)
	if filepath.Clean(s.Root) != filepath.Clean(s.Dir) {
		for _, name := range program.ManifestNames {
			paths = append(paths, filepath.Join(s.Root, name))
		}
	}
	for _, path := range paths {
		// A Main.yaml may be a link to the manifest.
		if target, _ := program.RealPath(path); slices.Contains(run, target) {
			continue
		}
		// A file that cannot be read is no part of the program.
		text, _ := program.ReadText(path)
		if line := resourcesLine(text, 0); line > 0 {
			return fmt.Errorf("%s:%d: these resources would not be deployed, since this file is not run: move them to %s, or remove them",
				filepath.Base(path), line, filepath.Base(s.Files[0]))
		}
	}
	return nil
}

// checkLaterDocuments refuses resources after a file's first document, which is all that the interpreter reads.
func checkLaterDocuments(text []byte) error {
	// This saves most programs a second parse.
	if !bytes.Contains(text, []byte("\n---")) {
		return nil
	}
	if line := resourcesLine(text, 1); line > 0 {
		return fmt.Errorf("the resources at line %d would not be deployed, since they come after a ---: move them above it, or remove them", line)
	}
	return nil
}

// resourcesLine gives the line of the first resource in the documents from that index on, or 0.
func resourcesLine(text []byte, from int) int {
	documents := goyaml.NewDecoder(bytes.NewReader(text))
	for i := 0; ; i++ {
		var node goyaml.Node
		if documents.Decode(&node) != nil {
			return 0
		}
		var top struct{ Resources goyaml.Node }
		if i >= from && node.Decode(&top) == nil && len(top.Resources.Content) > 0 {
			return top.Resources.Line
		}
	}
}
