// Package yaml interprets Pulumi YAML programs, in child processes of our own binary.
package yaml

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	yamlpackages "github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/packages"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// Source says where a YAML program or plugin is.
type Source struct {
	Root, Dir, Compiler string
	// Files and PassedOver are from program.YAMLFiles.
	Files, PassedOver []string
	IsPlugin          bool
}

// parsed is a program or a plugin, as the interpreter takes it.
type parsed struct {
	template *ast.TemplateDecl
	// files has the syntax of each file, since a merged template keeps only its first file's.
	files    []syntax.Node
	warnings syntax.Diagnostics
}

// Outline is what can be told of a program without running it.
type Outline struct {
	// Packages lists the packages that the program refers to.
	Packages func() []yamlpackages.PackageDecl
	Exports  []string
	// Uses has what the program takes from the outputs of each resource, by the resource's name.
	Uses map[string][]Use
}

// Check parses and validates the program, and returns its outline.
func (s Source) Check() (*Outline, error) {
	if len(s.Files) > 0 {
		if err := s.checkPassedOver(); err != nil {
			return nil, err
		}
	}
	loaded, err := s.load(nil)
	if err != nil {
		return nil, err
	}
	outline := &Outline{Uses: usesOf(loaded.template)}
	for _, entry := range loaded.template.Outputs.Entries {
		outline.Exports = append(outline.Exports, entry.Key.GetValue())
	}
	// OnceValue drops the function after its call, which frees the template's memory.
	outline.Packages = sync.OnceValue(func() []yamlpackages.PackageDecl {
		sortInOnePass(loaded.template)
		// Running the program reports these diagnostics better, with the lines that they point at.
		referenced, _ := pulumiyaml.GetReferencedPackages(loaded.template)
		return referenced
	})
	return outline, nil
}

func (s Source) load(compilerVariables []string) (p parsed, err error) {
	switch {
	case s.IsPlugin:
		err = p.add(pulumiyaml.LoadPluginTemplate(s.Dir))
	case s.Compiler != "":
		err = p.add(pulumiyaml.LoadFromCompiler(s.Compiler, s.Dir, compilerVariables))
	case len(s.Files) == 0:
		err = fmt.Errorf("%s has no YAML program, such as a Main.yaml", s.Dir)
	default:
		err = s.loadFiles(&p)
	}
	if err != nil {
		return parsed{}, err
	}
	retypeSubPrograms(p.template)
	return p, checkProgramReferences(p.template)
}

// add merges the result of one of the interpreter's loaders into the program.
func (p *parsed) add(file *ast.TemplateDecl, diags syntax.Diagnostics, err error) error {
	if file != nil && p.template != nil {
		diags.Extend(p.template.DuplicateKeyDiagnostics(file)...)
	}
	if diags.HasErrors() {
		return fmt.Errorf("the YAML program is not valid: %s", strings.TrimRight(diags.Error(), "; "))
	}
	if err != nil {
		return err
	}
	p.files, p.warnings = append(p.files, file.Syntax()), append(p.warnings, diags...)
	if p.template == nil {
		p.template = file
		return nil
	}
	// Merge leaves these out.
	p.template.Pulumi.RequiredVersion = cmp.Or(p.template.Pulumi.RequiredVersion, file.Pulumi.RequiredVersion)
	p.template.Configuration.Entries = append(p.template.Configuration.Entries, file.Configuration.Entries...)
	if err := p.template.Merge(file); err != nil {
		return fmt.Errorf("%s: %w: keep name and description in one file", file.Syntax().Syntax().Range().Filename, err)
	}
	return nil
}

// loadFiles differs from the interpreter's own loaders in that it takes any encoding,
// and does not search the folders of sub-programs for package declarations.
func (s Source) loadFiles(p *parsed) error {
	for _, path := range s.Files {
		text, err := program.ReadText(path)
		if err != nil {
			return err
		}
		file, diags, err := pulumiyaml.LoadYAMLBytes(filepath.Base(path), text)
		if err := p.add(file, diags, err); err != nil {
			return err
		}
		if err := cmp.Or(checkKeys(file), checkLaterDocuments(text)); err != nil {
			return fmt.Errorf("%s: %w", filepath.Base(path), err)
		}
	}
	for _, dir := range slices.Compact([]string{s.Root, s.Dir}) {
		dir = filepath.Join(dir, program.SDKsFolder)
		if _, err := os.Stat(dir); err == nil {
			found, err := yamlpackages.SearchPackageDecls(dir)
			if err != nil {
				return err
			}
			p.template.Sdks = append(p.template.Sdks, found...)
		}
	}
	return nil
}
