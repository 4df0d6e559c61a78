package program

import (
	"os"
	"path/filepath"
)

// YAMLFiles returns the paths of the files in dir that the YAML interpreter runs.
// That is at most one, unless the runtime option merge is set.
func YAMLFiles(dir string, merge bool) ([]string, error) {
	if !merge {
		for _, name := range []string{"Main.json", "Main.yaml", "Main.yml", "Pulumi.yaml", "Pulumi.yml", "Pulumi.json"} {
			if path := filepath.Join(dir, name); isFile(path) {
				return []string{path}, nil
			}
		}
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if extension := filepath.Ext(entry.Name()); !entry.IsDir() && (extension == ".yaml" || extension == ".yml") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// yamlBodies returns the documents that the YAML interpreter runs. What a compiler
// would generate cannot be known here, so then it is the manifest.
func (p *Program) yamlBodies(manifest *document) ([]*document, error) {
	options := field(field(manifest.root, "runtime"), "options")
	var merge bool
	if option := field(options, "merge"); option != nil && option.Decode(&merge) != nil {
		return nil, manifest.errorf(option, "the runtime option merge must be true or false")
	}
	paths, err := YAMLFiles(mainDir(p.Dir, manifest.root), merge)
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
		bodies = append(bodies, body)
	}
	return bodies, nil
}
