package program

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

var (
	// yamlBodyNames are in the interpreter's order of preference.
	yamlBodyNames = []string{"Main.json", "Main.yaml", "Main.yml", "Pulumi.yaml", "Pulumi.yml", "Pulumi.json"}
	yamlName      = regexp.MustCompile(`\.ya?ml$`)
	// unmergedName matches stack files, and hidden files such as an editor leaves.
	unmergedName = regexp.MustCompile(`^(\.|Pulumi\..+\.)`)
)

// YAMLFiles returns the files in dir that the YAML interpreter runs, and those that it passes over though a user might
// expect it to run them. Without the runtime option merge, it runs at most one.
func YAMLFiles(dir string, merge bool) (run, passedOver []string, err error) {
	names := yamlBodyNames
	if merge {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, nil, err
		}
		names = nil
		for _, entry := range entries {
			if yamlName.MatchString(entry.Name()) || slices.Contains(yamlBodyNames, entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	for _, name := range names {
		switch path := filepath.Join(dir, name); {
		case !isFile(path):
		case merge && yamlName.MatchString(name) && !unmergedName.MatchString(name), !merge && len(run) == 0:
			run = append(run, path)
		default:
			passedOver = append(passedOver, path)
		}
	}
	return run, passedOver, nil
}

// yamlBodies returns the documents that the YAML interpreter runs. What a compiler
// would generate cannot be known here, so then it is the manifest.
func (p *Program) yamlBodies(manifest *document) ([]*document, error) {
	options := field(field(manifest.root, "runtime"), "options")
	var merge bool
	if option := field(options, "merge"); option != nil && (option.Tag != "!!bool" || option.Decode(&merge) != nil) {
		return nil, manifest.errorf(option, "the runtime option merge must be true or false")
	}
	paths, _, err := YAMLFiles(mainDir(p.Dir, manifest.root), merge)
	if len(paths) == 0 || field(options, "compiler") != nil {
		return []*document{manifest}, err
	}
	var bodies []*document
	for _, path := range paths {
		body := manifest
		if path != p.ManifestPath {
			source, err := readUnrendered(path)
			if err != nil {
				return nil, err
			}
			if body, err = p.rendered(source); err != nil {
				return nil, err
			}
		}
		// Going on without it would delete the resources of a file that was emptied by mistake.
		if merge && len(body.root.Content) == 0 {
			return nil, fmt.Errorf("%s holds nothing: restore it, or remove it", path)
		}
		bodies = append(bodies, body)
	}
	return bodies, nil
}
