package program

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gopkg.in/yaml.v3"
)

// SDKsFolder is where Pulumi puts the SDKs of a project's `packages:`.
const SDKsFolder = "sdks"

// finishManifest writes the final name, description and runtime into the
// manifest, and makes the project from it.
func (p *Program) finishManifest(manifest *document, runtime string) error {
	template, err := p.readTemplateBlock(manifest)
	if err != nil {
		return err
	}
	edit := editor{doc: manifest}
	p.followRename(&edit, runtime)
	edit.setField(manifest.root, "name", p.values.project)
	if block := field(manifest.root, "runtime"); isMapping(block) {
		edit.setField(block, "name", runtime)
	} else {
		edit.setField(manifest.root, "runtime", runtime)
	}
	own := field(manifest.root, "description")
	switch {
	case p.IsTemplate && isNull(own) && p.values.description != "":
		edit.setField(manifest.root, "description", p.values.description)
	case isScalar(own):
		edit.setText(own, own.Value)
	}
	text, err := edit.text()
	if err != nil {
		return fmt.Errorf("%s: %w", manifest.path, err)
	}
	if p.ManifestPath != "" {
		p.Manifest = text
	}
	if err := p.loadProject(manifest, text); err != nil {
		return fmt.Errorf("%s: %w", manifest.path, err)
	}
	p.Project.Template = template
	return nil
}

// followRename moves the manifest's own config keys, and a YAML program's
// references to them, from the project's former name to its final one.
func (p *Program) followRename(edit *editor, runtime string) {
	if p.formerName == "" {
		return
	}
	former, final := p.formerName+":", p.values.project+":"
	for _, block := range parameterBlocks(edit.doc.root) {
		for key := range entries(block) {
			if name, found := strings.CutPrefix(key.Value, former); found {
				edit.setText(key, final+name)
			}
		}
	}
	if runtime == runtimeYAML {
		visit(edit.doc.root, func(node *yaml.Node) {
			if strings.Contains(node.Value, "${"+former) {
				edit.setText(node, strings.ReplaceAll(node.Value, "${"+former, "${"+final))
			}
		})
	}
}

// loadProject has Pulumi's loader validate the manifest, less the spellings
// that only Stackyard understands. Language plugins read the same text.
func (p *Program) loadProject(manifest *document, text []byte) (err error) {
	standard := clone(without(manifest.root, "template"))
	if block := field(standard, "config"); isMapping(block) {
		for _, declaration := range entries(block) {
			respellDeclaration(declaration)
		}
	}
	p.workManifest = text
	if !sameTree(standard, manifest.root) || manifest.root.Style&yaml.FlowStyle != 0 {
		if p.workManifest, err = encodeYAML(standard); err != nil {
			return err
		}
	}
	// The loader has no use for a YAML program's body, and its parser compares each key of a mapping with every other.
	settings, err := encodeYAML(without(standard, "resources", "variables", "outputs"))
	if err != nil {
		return err
	}
	p.Project, err = workspace.LoadProjectBytes(settings, manifest.path, encoding.YAML)
	if err != nil {
		return plainProjectError(err)
	}
	return nil
}

// respellDeclaration rewrites an entry of `config` as Pulumi's schema has it.
func respellDeclaration(node *yaml.Node) {
	switch {
	case isNull(node):
		*node = *newMapping()
	case !isMapping(node):
		keepAsTyped(node)
		if node.Tag == tagFloat {
			*node = *newText(node.Value)
		}
	default:
		typ, _ := readType(node) // reading the parameters has refused a bad one
		standard := newMapping()
		for key, value := range entries(node) {
			switch {
			case isNull(value):
			case key.Value == "type":
				typ.addTo(standard)
			case key.Value == "description":
				addField(standard, key.Value, newText(value.Value))
			case key.Value == "secret":
				secret, _ := readFlag(value)
				addField(standard, key.Value, &yaml.Node{Kind: yaml.ScalarNode, Tag: tagBool, Value: fmt.Sprint(secret)})
			case key.Value == "default", key.Value == "value":
				typ.coerce(value)
				keepAsTyped(value)
				addField(standard, key.Value, value)
			}
		}
		*node = *standard
	}
}

// keepAsTyped quotes the scalars that Pulumi's loader would respell.
func keepAsTyped(node *yaml.Node) {
	visit(node, func(node *yaml.Node) {
		if !isScalar(node) {
			return
		}
		if text, isText := plainValue(node).(string); isText {
			*node = *newText(text)
		}
		node.Style &^= yaml.TaggedStyle
	})
}

// plainProjectError puts the errors of Pulumi's loader on one line.
func plainProjectError(err error) error {
	var list interface{ WrappedErrors() []error }
	if !errors.As(err, &list) {
		if cause := errors.Unwrap(err); cause != nil {
			err = cause // the wrapper only repeats the path
		}
		return errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	var problems []string
	for _, problem := range list.WrappedErrors() {
		text := strings.TrimPrefix(problem.Error(), "#/")
		isSummary := strings.HasSuffix(text, "oneOf failed") || strings.Contains(text, "doesn't validate with")
		if !isSummary && !slices.Contains(problems, text) {
			problems = append(problems, text)
		}
	}
	slices.Sort(problems)
	return errors.New(strings.Join(problems, "; "))
}
