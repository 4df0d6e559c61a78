// Package program reads a Pulumi project or template: its runtime, its
// parameters and its stack files. It also checks config against those
// parameters and renders the program into a work folder.
package program

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gopkg.in/yaml.v3"
)

// Options are the caller's choices for Load.
type Options struct {
	// Name is the project name the caller insists on, or "" for none.
	Name string
	// FallbackName is used, made valid, when the manifest has no literal name.
	FallbackName string
}

// Program is a project or template, read and validated.
type Program struct {
	// Dir is the absolute path of the program's folder.
	Dir string
	// ManifestPath is "" when the program has no manifest.
	ManifestPath string
	// Manifest is the manifest as UTF-8 text that a YAML parser reads, with the
	// final name and runtime and, for a template, the placeholders rendered.
	// Its lines are those of the file. It is nil when there is no manifest.
	Manifest []byte
	// Project is valid, and has the final name, description and runtime.
	Project *workspace.Project
	// IsTemplate is true when the program must be rendered before it can run.
	IsTemplate bool
	// Parameters are sorted by key.
	Parameters []Parameter
	// Warnings describe likely mistakes that do not stop the program.
	Warnings []string

	values       placeholders
	formerName   string // the manifest's literal name, when Options.Name replaced it
	workManifest []byte // the Pulumi.yaml of a work folder
}

// Name returns the project's final name.
func (p *Program) Name() string { return p.Project.Name.String() }

// Runtime returns the name of the declared or detected runtime.
func (p *Program) Runtime() string { return p.Project.Runtime.Name() }

// Load reads the program in dir. It writes nothing.
func Load(dir string, opts Options) (*Program, error) {
	dir, err := programDir(dir)
	if err != nil {
		return nil, err
	}
	p := &Program{Dir: dir, ManifestPath: findManifest(dir)}
	source, err := p.readManifest()
	if err != nil {
		return nil, err
	}
	if p.IsTemplate, err = needsRendering(dir, source.root); err != nil {
		return nil, err
	}
	if p.IsTemplate {
		if source, err = p.withAppendix(source); err != nil {
			return nil, err
		}
	}
	if err := p.chooseName(source, opts); err != nil {
		return nil, err
	}
	p.chooseDescription(source.root)
	manifest, err := p.rendered(source)
	if err != nil {
		return nil, err
	}
	runtime, err := chooseRuntime(dir, manifest)
	if err != nil {
		return nil, err
	}
	if err := p.readParameters(manifest, runtime); err != nil {
		return nil, err
	}
	if err := p.finishManifest(manifest, runtime); err != nil {
		return nil, err
	}
	return p, nil
}

func programDir(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(abs)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the folder %s does not exist", dir)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is a file; name the folder that holds the program", dir)
	}
	return abs, nil
}

// ManifestNames are in Pulumi's order of preference.
var ManifestNames = []string{"Pulumi.json", "Pulumi.yaml", "Pulumi.yml"}

// manifestExtensions are the extensions of manifests and of stack files.
var manifestExtensions = []string{".json", ".yaml", ".yml"}

// findManifest returns the path of the manifest in dir, or "".
func findManifest(dir string) string {
	for _, name := range ManifestNames {
		if path := filepath.Join(dir, name); isFile(path) {
			return path
		}
	}
	return ""
}

func (p *Program) readManifest() (*document, error) {
	if p.ManifestPath == "" {
		return &document{path: p.Dir, root: newMapping()}, checkManifestCase(p.Dir)
	}
	for _, name := range ManifestNames {
		if other := filepath.Join(p.Dir, name); other != p.ManifestPath && isFile(other) {
			p.warnf("%s is ignored, because %s is beside it", other, filepath.Base(p.ManifestPath))
		}
	}
	return readUnrendered(p.ManifestPath)
}

// checkManifestCase refuses a `pulumi.yaml`, since the program would otherwise
// run without it, under another name.
func checkManifestCase(dir string) error {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		for _, ext := range manifestExtensions {
			if want := "Pulumi" + ext; file.Name() != want && strings.EqualFold(file.Name(), want) {
				return fmt.Errorf("%s is in the wrong letter case; rename it to %s", filepath.Join(dir, file.Name()), want)
			}
		}
	}
	return err
}

// mainDir returns the folder that the manifest's `main` names or lies in.
func mainDir(dir string, manifest *yaml.Node) string {
	main := textOf(field(manifest, "main"))
	if !filepath.IsAbs(main) {
		main = filepath.Join(dir, main)
	}
	if isFile(main) {
		return filepath.Dir(main)
	}
	return main
}

func (p *Program) warnf(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// within reports whether path is dir or lies below it, going by their text.
func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}
