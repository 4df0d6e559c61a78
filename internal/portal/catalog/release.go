package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/source"
)

const maxReadmeBytes = 256 << 10

// origin is where one program comes from: a source, or else one of the built-in starters.
type origin struct {
	ref     source.Ref
	starter string
}

// String holds no credentials.
func (o origin) String() string {
	if o.starter != "" {
		return starterScheme + o.starter
	}
	return o.ref.String()
}

func (o origin) fetch(ctx context.Context, store *source.Store, revision string) (source.Saved, error) {
	if o.starter == "" {
		return store.Save(ctx, o.ref, revision)
	}
	files, err := fs.Sub(starters, starterDir+"/"+o.starter)
	if err != nil {
		return source.Saved{}, err
	}
	kept, err := store.SaveFS(ctx, o.starter, files)
	if err == nil && revision != "" && revision != kept.Revision {
		return source.Saved{}, fmt.Errorf("%s has changed since the revision %s; take the new one", o, revision)
	}
	return kept, err
}

// releaseInfo is a release, with what else the catalog needs from its manifest.
type releaseInfo struct {
	Release
	title, description string
	warnings           []string
	// outputs is nil if only running the program can tell.
	outputs []string
}

func readRelease(kept source.Saved) (*releaseInfo, error) {
	dir := kept.Tree.Path()
	// Strip the store's folder from messages, since it means nothing to the template's author.
	relative := strings.NewReplacer(dir+string(filepath.Separator), "", dir, "its folder")
	p, err := program.Load(dir, program.Options{FallbackName: unnamed})
	if err != nil {
		return nil, errors.New(relative.Replace(err.Error()))
	}
	prose := func(text string) string {
		return strings.TrimSpace(strings.NewReplacer(unnamed, kept.Tree.Name, "${PROJECT}", kept.Tree.Name).Replace(text))
	}
	found := &releaseInfo{Release: Release{Ref: kept.Ref, Revision: kept.Revision, Tree: kept.Key, Runtime: p.Runtime(), Parameters: fieldsOf(p)}}
	if found.outputs = outputsOf(p); p.Name() != unnamed {
		found.Project = p.Name()
	}
	for i, field := range found.Parameters {
		found.Parameters[i].Description = prose(field.Description)
	}
	if template := p.Project.Template; template != nil {
		found.title, found.description = prose(template.DisplayName), prose(template.Description)
	}
	if p.Project.Description != nil {
		found.description = cmp.Or(found.description, prose(*p.Project.Description))
	}
	if found.Readme = readReadme(dir); p.IsTemplate {
		found.Readme = strings.ReplaceAll(prose(found.Readme), "${DESCRIPTION}", found.description)
	}
	for _, warning := range slices.Concat(kept.Tree.Warnings, p.Warnings) {
		found.warnings = append(found.warnings, relative.Replace(warning))
	}
	return found, nil
}

// outputsOf returns the output names of a YAML program that is all in its manifest, and nil for any other program.
func outputsOf(p *program.Program) []string {
	root, err := program.ParseMapping("Pulumi.yaml", p.Manifest)
	if err != nil || p.Runtime() != "yaml" || p.Project.Main != "" {
		return nil
	}
	outputs, has := value{Node: root}.member("outputs")
	if _, hasResources := (value{Node: root}).member("resources"); !has && !hasResources {
		return nil
	}
	names := []string{}
	for name := range outputs.pairs() {
		names = append(names, name.Value)
	}
	return names
}

// readReadme returns "" if there is no readable README, since a template works without one.
func readReadme(dir string) string {
	children, _ := os.ReadDir(dir)
	for _, name := range []string{"README.md", "README.markdown", "README", "README.txt"} {
		for _, child := range children {
			if !strings.EqualFold(child.Name(), name) {
				continue
			}
			if text, err := program.ReadText(filepath.Join(dir, child.Name())); err == nil {
				return strings.ToValidUTF8(string(text[:min(len(text), maxReadmeBytes)]), "")
			}
		}
	}
	return ""
}

// fieldsOf puts the program's own parameters before those of providers.
func fieldsOf(p *program.Program) []Field {
	own, foreign := []Field{}, []Field{}
	guesses := guessTypes(p)
	for _, parameter := range p.Parameters {
		full := p.Key(parameter)
		key, _ := fieldKey(p.Name(), full.Namespace()+":"+full.Name())
		field := Field{
			Key: key, Label: labelOf(key), Description: parameter.Description, Type: parameter.Type, ItemType: parameter.ItemType,
			Secret: parameter.Secret, Required: parameter.Required, Preset: parameter.ValueOnly && isNamespaced(key),
			Guessed: !parameter.IsTyped(),
		}
		// A default that holds the project's name is not known until there is a project.
		if !parameter.Secret && !parameter.ValueOnly && !strings.Contains(parameter.DefaultText, unnamed) {
			field.Default = parameter.DefaultText
		}
		if field.Guessed && field.Type == program.TypeNumber {
			field.Type = program.TypeString // 1.27 is as likely a version
		}
		if field.Guessed && field.Type == program.TypeString && !field.Secret && isOfType(parameter.DefaultText, guesses[key]) {
			field.Type = cmp.Or(guesses[key], field.Type)
		}
		if isNamespaced(key) {
			foreign = append(foreign, field)
		} else {
			own = append(own, field)
		}
	}
	return append(own, foreign...)
}

// guessTypes guesses each parameter's type from how the manifest writes its default, since Pulumi treats all of a
// template's config as text. 3 and true suggest a type, and "3" and 007 do not.
func guessTypes(p *program.Program) map[string]string {
	types := map[string]string{}
	root, err := program.ParseMapping("Pulumi.yaml", p.Manifest)
	if err != nil {
		return types
	}
	template, _ := value{Node: root}.member("template")
	config, _ := template.member("config")
	for typed, declaration := range config.pairs() {
		key, _ := fieldKey(p.Name(), typed.Value)
		fallback := declaration
		if declaration.isMapping() {
			fallback, _ = declaration.member("default")
		}
		if n, err := strconv.Atoi(fallback.Value); fallback.Tag == "!!int" && err == nil && strconv.Itoa(n) == fallback.Value {
			types[key] = program.TypeInteger
		} else if fallback.Tag == "!!bool" && fallback.Value == strings.ToLower(fallback.Value) {
			types[key] = program.TypeBoolean
		}
	}
	return types
}
