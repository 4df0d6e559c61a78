package program

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gopkg.in/yaml.v3"
)

// StackFilePath returns the settings file of a stack: the one that exists, in
// any spelling, or else the one that Pulumi would create.
func (p *Program) StackFilePath(stack string) (path string, exists bool) {
	manifest := p.ManifestPath
	if manifest == "" {
		manifest = filepath.Join(p.Dir, workManifestName)
	}
	// Of organization/project/stack, only the last part names the file.
	name := stack[strings.LastIndex(stack, "/")+1:]
	path = workspace.ProjectStackPath(manifest, p.Project, tokens.QName(name))
	stem := strings.TrimSuffix(path, filepath.Ext(path))
	for _, candidate := range []string{path, stem + ".yaml", stem + ".yml", stem + ".json"} {
		if isFile(candidate) {
			return candidate, true
		}
	}
	return path, false
}

var stackFileFields = []string{"config", "environment", "secretsprovider", "encryptedkey", "encryptionsalt"}

// ReadStackFile reads a stack's settings, or a config file of the same form.
// Keys with no namespace get the project's, and values stay as they were typed.
func ReadStackFile(path, project string) (*workspace.ProjectStack, error) {
	doc, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	if err := checkStackFields(doc); err != nil {
		return nil, err
	}
	values, err := readStackConfig(doc, project)
	if err != nil {
		return nil, err
	}
	stack, err := readStackSettings(doc, project)
	if err != nil {
		return nil, err
	}
	stack.Config = values
	return stack, nil
}

func readDocument(path string) (*document, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, text)
}

// checkStackFields refuses values that would be silently ignored, such as one that has lost its indent or comes after a ---.
func checkStackFields(doc *document) error {
	// Only the text as it was written shows its anchors, and its later documents.
	var written []*yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(doc.text)); !isJSON(doc.path); {
		var next yaml.Node
		if documents.Decode(&next) != nil {
			break
		}
		written = append(written, next.Content...)
	}
	for key := range entries(without(doc.root, stackFileFields...)) {
		if len(written) == 0 || field(written[0], key.Value) == nil || field(written[0], key.Value).Anchor == "" {
			return doc.errorf(key, "%q is not a stack setting; put values under `config:`, indented", key.Value)
		}
	}
	for i, later := range written {
		if i > 0 && !isNull(later) {
			return doc.errorf(later, "what comes after a --- is not read; move it above, or remove it")
		}
	}
	return nil
}

// readStackSettings reads all but the config.
func readStackSettings(doc *document, project string) (*workspace.ProjectStack, error) {
	settings := without(doc.root, "config")
	// Only Pulumi's loader can make a value that keeps comments when it is saved.
	// It respells values and fails on some, so every field is then read again.
	owner := &workspace.Project{Name: tokens.PackageName(project)}
	stack, err := workspace.LoadProjectStackBytes(nil, owner, doc.text, doc.path, encoding.YAML)
	if err != nil {
		stack = &workspace.ProjectStack{}
	}
	stack.Environment = nil
	if isJSON(doc.path) {
		err = json.Unmarshal([]byte(JSONText(plainValue(settings))), stack)
	} else {
		err = settings.Decode(stack)
	}
	if err != nil {
		return nil, doc.errorf(doc.root, "secretsprovider, encryptedkey and encryptionsalt must be text")
	}
	return stack, nil
}

func readStackConfig(doc *document, project string) (config.Map, error) {
	block := field(doc.root, "config")
	if !isNull(block) && !isMapping(block) {
		return nil, doc.errorf(block, "`config` must be a mapping from keys to values")
	}
	values := config.Map{}
	for name, node := range entries(block) {
		key, err := ParseKey(project, name.Value)
		if err != nil {
			return nil, doc.errorf(name, "%w", err)
		}
		if _, repeated := values[key]; repeated {
			return nil, doc.errorf(name, "%s is set twice, in different spellings; keep one of them", key)
		}
		if !strings.HasPrefix(node.Tag, "!!") {
			return nil, doc.errorf(name, "the value of %s starts with !, which YAML reads as a tag; put it in quotes", name.Value)
		}
		values[key] = stackValue(node)
	}
	return values, nil
}

func stackValue(node *yaml.Node) config.Value {
	if node.Kind == yaml.ScalarNode {
		return config.NewValue(textOf(node))
	}
	if isCiphertext(node) {
		return config.NewSecureValue(field(node, "secure").Value)
	}
	if holdsCiphertext(node) {
		return config.NewSecureObjectValue(JSONText(plainValue(node)))
	}
	return config.NewObjectValue(JSONText(plainValue(node)))
}

func holdsCiphertext(node *yaml.Node) bool {
	holds := false
	visit(node, func(node *yaml.Node) { holds = holds || isCiphertext(node) })
	return holds
}

func isCiphertext(node *yaml.Node) bool {
	ciphertext := field(node, "secure")
	return len(node.Content) == 2 && isScalar(ciphertext) && typeOf(plainValue(ciphertext)) == TypeString
}
