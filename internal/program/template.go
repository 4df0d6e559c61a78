package program

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gopkg.in/yaml.v3"
)

// appendixName is the file in which older templates keep the rest of their manifest.
const appendixName = "Pulumi.yaml.append"

// needsRendering tells a template from a project that only happens to contain
// ${PROJECT}, as JavaScript, shell scripts and Pulumi YAML may.
func needsRendering(dir string, manifest *yaml.Node) (bool, error) {
	if hasPlaceholder(textOf(field(manifest, "name"))) || hasPlaceholder(textOf(field(manifest, "description"))) {
		return true, nil
	}
	if field(manifest, "template") == nil {
		return false, nil
	}
	found := false
	tree := sourceTree{root: dir, program: dir, main: mainDir(dir, manifest), ownOnly: true}
	err := tree.walk(func(entry sourceEntry) error {
		found = hasPlaceholder(entry.info.Name())
		if !found && entry.info.Mode().IsRegular() {
			text, err := readUnlessBinary(entry.path)
			if err != nil {
				return err
			}
			found = hasPlaceholder(text)
		}
		if found {
			return fs.SkipAll
		}
		return nil
	})
	if errors.Is(err, fs.SkipAll) {
		err = nil
	}
	return found, err
}

// readUnrendered reads a document that may hold placeholders.
func readUnrendered(path string) (*document, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return parseUnrendered(path, text)
}

func parseUnrendered(path string, text []byte) (*document, error) {
	if !hasPlaceholder(string(text)) {
		return parseDocument(path, text)
	}
	parsable := string(text)
	if isJSON(path) {
		parsable = quoteBarePlaceholders(parsable)
	}
	doc, err := parseDocument(path, []byte(escapePlaceholders(parsable)))
	if err != nil {
		return nil, err
	}
	doc.text = text
	visit(doc.root, func(node *yaml.Node) { node.Value = unescapePlaceholders(node.Value) })
	return doc, nil
}

// rendered returns source as the program will see it.
func (p *Program) rendered(source *document) (*document, error) {
	if !hasPlaceholder(string(source.text)) {
		return source, nil
	}
	if !p.IsTemplate {
		return parseDocument(source.path, source.text)
	}
	doc, err := parseDocument(source.path, []byte(p.values.inFile(source.path, string(source.text))))
	if err != nil {
		return nil, err
	}
	doc.spellings = map[string]string{}
	for _, block := range parameterBlocks(source.root) {
		for key := range entries(block) {
			doc.spellings[p.values.inText(key.Value)] = key.Value
		}
	}
	return doc, nil
}

// withAppendix adds Pulumi.yaml.append to a manifest that has none of its keys.
// One that repeats the manifest's keys is a leftover for older versions of Pulumi.
func (p *Program) withAppendix(manifest *document) (*document, error) {
	path := filepath.Join(p.Dir, appendixName)
	if !isFile(path) {
		return manifest, nil
	}
	appendix, err := readUnrendered(path)
	if err != nil {
		return nil, err
	}
	for key := range entries(appendix.root) {
		if field(manifest.root, key.Value) != nil {
			p.warnf("%s is ignored, because the manifest already has `%s`", path, key.Value)
			return manifest, nil
		}
	}
	joined, err := parseUnrendered(manifest.path, slices.Concat(manifest.text, []byte("\n"), appendix.text))
	if err != nil || len(joined.root.Content) != len(manifest.root.Content)+len(appendix.root.Content) {
		return nil, appendix.errorf(appendix.root, "cannot be appended to %s; move its entries there", manifest.path)
	}
	return joined, nil
}

var templateFields = []string{"displayName", "description", "quickstart", "important", "metadata", "config"}

// readTemplateBlock reads `template:`, which Pulumi's loader refuses when a
// default is a list or a map.
func (p *Program) readTemplateBlock(manifest *document) (*workspace.ProjectTemplate, error) {
	block := field(manifest.root, "template")
	if isNull(block) {
		return nil, nil
	}
	var template workspace.ProjectTemplate
	if !isMapping(block) || without(block, "config").Decode(&template) != nil {
		return nil, manifest.errorf(block, "`template` must be a mapping in which displayName, description and "+
			"quickstart are text, important is true or false, and metadata maps names to text")
	}
	for key := range entries(without(block, templateFields...)) {
		p.warnf("%s: the unknown field `template.%s` is ignored", manifest.position(key), key.Value)
	}
	return &template, nil
}
