package program

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// fileFunctions are those of the YAML interpreter that take a path. It ignores their case.
var fileFunctions = []string{"fn::readfile", "fn::fileasset", "fn::filearchive", "fn::filebase64", "fn::filebase64sha256"}

var interpolation = regexp.MustCompile(`\$\{[^}]*\}`)

// readManifest adds the paths that Pulumi.yaml and a YAML program name. It returns the folder that the program runs in.
func (n *needsWalker) readManifest(p *Program) (main string) {
	project := p.Project
	n.add(p.Dir, project.Main)
	for _, spec := range project.GetPackageSpecs() {
		for _, text := range append([]string{spec.Source}, spec.Parameters...) {
			if strings.HasPrefix(text, ".") {
				n.add(p.Dir, text)
			}
		}
	}
	if plugins := project.Plugins; plugins != nil {
		for _, plugin := range slices.Concat(plugins.Providers, plugins.Languages, plugins.Analyzers) {
			n.add(p.Dir, plugin.Path)
		}
	}
	if tsconfig, _ := project.Runtime.Options()["tsconfig"].(string); tsconfig != "" {
		n.readTSConfig(n.add(p.Dir, tsconfig))
	}
	if main = filepath.Join(p.Dir, project.Main); isFile(main) {
		main = filepath.Dir(main)
	}
	if p.Runtime() == runtimeYAML && within(n.root, main) {
		merge, _ := project.Runtime.Options()["merge"].(bool)
		n.readYAMLProgram(p, main, merge)
	}
	return main
}

func (n *needsWalker) readYAMLProgram(p *Program, main string, merge bool) {
	texts := []string{string(p.Manifest)}
	paths, _, _ := YAMLFiles(main, merge)
	for _, path := range paths {
		if path != p.ManifestPath {
			texts = append(texts, p.values.inFile(path, textIn(path)))
		}
	}
	y := yamlNeeds{needsWalker: n, dir: p.Dir, main: main, constants: map[string]string{"${pulumi.cwd}": main, "${pulumi.rootDirectory}": p.Dir}}
	var bodies []*yaml.Node
	for _, text := range texts {
		var document yaml.Node
		if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
			continue
		}
		bodies = append(bodies, document.Content[0])
		for name, value := range entries(field(document.Content[0], "variables")) {
			if value.Kind == yaml.ScalarNode {
				y.constants["${"+name.Value+"}"] = value.Value
			}
		}
	}
	for _, body := range bodies {
		y.read(body)
	}
}

// yamlNeeds reads one YAML program.
type yamlNeeds struct {
	*needsWalker
	// The sources of sub-programs are relative to dir, and the paths of files to main.
	dir, main string
	// constants are the interpolations that no value can change.
	constants map[string]string
}

func (y yamlNeeds) read(node *yaml.Node) {
	if isMapping(node) {
		if kind := textOf(field(node, "type")); strings.HasSuffix(kind, ":Program") || kind == "pulumi:pulumi:Stack" {
			for _, dir := range y.candidates(y.dir, textOf(field(field(node, "properties"), "source"))) {
				y.addProgram(dir)
			}
		}
		for key, value := range entries(node) {
			if slices.Contains(fileFunctions, strings.ToLower(key.Value)) {
				for _, path := range y.candidates(y.main, textOf(value)) {
					y.add(filepath.Dir(path), filepath.Base(path))
				}
			}
		}
	}
	for _, child := range node.Content {
		y.read(child)
	}
}

// candidates returns the paths that text may name. An interpolation, as in ../queue/${kind}, matches any one name. It
// matches nothing directly inside a folder above the program, where it would match the repository's other programs.
func (y yamlNeeds) candidates(base, text string) []string {
	text = interpolation.ReplaceAllStringFunc(text, func(reference string) string {
		if constant, is := y.constants[reference]; is {
			return constant
		}
		return reference
	})
	if filepath.IsAbs(text) {
		text, _ = filepath.Rel(base, text)
	}
	if text == "" {
		return nil
	} else if !interpolation.MatchString(text) {
		return []string{filepath.Join(base, text)}
	}
	pattern := filepath.Clean(interpolation.ReplaceAllString(text, "*"))
	fixed, _, _ := strings.Cut(pattern, "*")
	if within(filepath.Join(base, filepath.Dir(fixed+"x")), y.program) {
		return nil
	}
	return y.glob(base, pattern)
}
