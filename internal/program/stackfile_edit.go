package program

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/natefinch/atomic"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/samber/lo"
	"gopkg.in/yaml.v3"
)

// StackFileChange is an edit of a stack file.
type StackFileChange struct {
	Set   config.Map
	Unset []config.Key
	// Key, if not nil, has the new secrets provider, encrypted key and salt.
	Key *workspace.ProjectStack
}

// ChangeStackFile edits a stack's file, or makes it, and returns its path. Comments and other values stay as they are.
func (p *Program) ChangeStackFile(stack string, change StackFileChange) (string, error) {
	path, exists := p.StackFilePath(stack)
	before := &document{path: path, root: newMapping()}
	if exists {
		var err error
		if before, err = readDocument(path); err != nil {
			return "", err
		}
	}
	// Apply the change to the expanded tree first. The edited text, which keeps its comments, is then checked against that.
	meant := clone(before.root)
	if err := p.change(meant, change); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	content, err := p.changedText(before, meant, change)
	if err != nil {
		return "", err
	}
	return path, replaceFile(path, content)
}

func (p *Program) changedText(before *document, meant *yaml.Node, change StackFileChange) ([]byte, error) {
	if isJSON(before.path) {
		var out bytes.Buffer
		err := json.Indent(&out, []byte(NodeJSON(meant)+"\n"), "", "  ")
		return out.Bytes(), err
	}
	// The second try is for a value that has an anchor, or is behind an alias.
	for _, keepsAliases := range []bool{true, false} {
		var file yaml.Node
		if yaml.Unmarshal(before.text, &file) != nil || len(file.Content) != 1 || !isMapping(file.Content[0]) {
			break
		}
		if !keepsAliases {
			visit(&file, inlineAlias)
		}
		if p.change(file.Content[0], change) != nil {
			continue
		}
		content, err := encodeYAML(&file)
		if after, parseErr := parseDocument(before.path, content); err == nil && parseErr == nil && SameValue(asValue(after.root), asValue(meant)) {
			return content, nil
		}
	}
	// A file of comments alone keeps them.
	content, err := encodeYAML(meant)
	if len(before.root.Content) == 0 && bytes.HasPrefix(bytes.TrimSpace(before.text), []byte("#")) {
		content = slices.Concat(bytes.TrimSpace(before.text), []byte("\n"), content)
	}
	return content, err
}

func asValue(node *yaml.Node) Value { return Value{Text: NodeJSON(node), Object: true} }

func inlineAlias(node *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		comment := node.LineComment
		*node = *clone(node.Alias)
		node.LineComment = comment
	}
	node.Anchor = ""
}

func (p *Program) change(root *yaml.Node, change StackFileChange) error {
	if key := change.Key; key != nil {
		for _, setting := range [][2]string{
			{"secretsprovider", key.SecretsProvider}, {"encryptedkey", key.EncryptedKey}, {"encryptionsalt", key.EncryptionSalt},
		} {
			if name, text := setting[0], setting[1]; text != "" {
				setField(root, name, newText(text))
			} else if name != "secretsprovider" || textOf(field(root, name)) != "passphrase" {
				root.Content = without(root, name).Content
			}
		}
	}
	if !isMapping(field(root, "config")) {
		setField(root, "config", newMapping())
	}
	block := field(root, "config")
	for _, key := range change.Unset {
		if err := p.setValue(block, key, nil); err != nil {
			return err
		}
	}
	// An object comes before the paths into it.
	for _, key := range slices.SortedFunc(maps.Keys(change.Set), func(a, b config.Key) int { return cmp.Compare(a.String(), b.String()) }) {
		node, err := valueNode(change.Set[key])
		if err = cmp.Or(err, p.setValue(block, key, node)); err != nil {
			return err
		}
	}
	return nil
}

// setValue removes the key if value is nil. A declared path goes into its object, where Pulumi looks for it.
func (p *Program) setValue(block *yaml.Node, key config.Key, value *yaml.Node) error {
	spelling := func(key config.Key) string {
		for name := range entries(block) {
			if written, err := ParseKey(p.Name(), name.Value); err == nil && written == key {
				return name.Value
			}
		}
		return key.String()
	}
	param, _ := lo.Find(p.Parameters, func(param Parameter) bool { return p.Key(param) == key })
	isPath := param.nested
	// Inside an object, nothing else gives a number its type.
	if isPath && isScalar(value) && param.Type != TypeString && json.Valid([]byte(value.Value)) {
		value, _ = parseJSON([]byte(value.Value))
	}
	if isPath || value == nil {
		block.Content = without(block, spelling(key)).Content
	}
	if !isPath {
		if value != nil {
			setField(block, spelling(key), value)
		}
		return nil
	}
	path, err := resource.ParsePropertyPath(key.Name())
	if err != nil {
		return err
	}
	outer, _ := Enclosing(key)
	path[0] = spelling(outer)
	if !setAt(block, path, value) {
		return fmt.Errorf("%s is a path that does not fit the value of %s there; give all of %[2]s", key, outer)
	}
	return nil
}

// setAt sets the value at path, or removes it if value is nil. It reports whether the path fits the existing structure.
func setAt(parent *yaml.Node, path resource.PropertyPath, value *yaml.Node) bool {
	var next *yaml.Node
	switch step := path[0].(type) {
	case string:
		if !isMapping(parent) || isCiphertext(parent) {
			return false
		}
		if next = field(parent, step); value == nil && (next == nil || len(path) == 1) {
			parent.Content = without(parent, step).Content
			return true
		} else if next == nil {
			next = &yaml.Node{Kind: yaml.ScalarNode, Tag: tagNull}
			addField(parent, step, next)
		}
	case int:
		if parent.Kind != yaml.SequenceNode || step < 0 || step > len(parent.Content) {
			return false
		}
		if value == nil && (step == len(parent.Content) || len(path) == 1) {
			parent.Content = slices.Delete(parent.Content, step, min(step+1, len(parent.Content)))
			return true
		} else if step == len(parent.Content) {
			parent.Content = append(parent.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: tagNull})
		}
		next = parent.Content[step]
	}
	if len(path) == 1 {
		*next = *clone(value)
		return true
	}
	if _, isIndex := path[1].(int); isNull(next) && isIndex {
		*next = yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
	} else if isNull(next) {
		*next = *newMapping()
	}
	return setAt(next, path[1:], value)
}

// setField keeps the comment beside a value that it replaces.
func setField(mapping *yaml.Node, name string, value *yaml.Node) {
	old := field(mapping, name)
	if old == nil {
		addField(mapping, name, clone(value))
		return
	}
	comment := old.LineComment
	if *old = *clone(value); old.Kind == yaml.ScalarNode {
		old.LineComment = comment
	}
}

// valueNode keeps text as text: 007 and no get quotes.
func valueNode(value config.Value) (*yaml.Node, error) {
	if value.Secure() {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		return parseJSON(encoded)
	}
	text, err := value.Value(config.NopDecrypter)
	if err != nil || !value.Object() {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: tagString, Value: text, Style: quotesFor(text)}, err
	}
	node, err := parseJSON([]byte(text))
	if err == nil {
		visit(node, func(inner *yaml.Node) {
			// With any other tag than the one that YAML infers, a number would be written with its tag.
			if inner.Tag == tagInt || inner.Tag == tagFloat {
				inner.Style, inner.Tag = 0, (&yaml.Node{Kind: yaml.ScalarNode, Value: inner.Value}).ShortTag()
			}
		})
	}
	return node, err
}

// quotesFor quotes all text except a plain word, since YAML's versions differ on what else is a string.
func quotesFor(text string) yaml.Style {
	if _, isFlag := readFlag(newText(text)); len(text) > 1 && !isFlag && plainWord.MatchString(text) {
		return 0
	}
	return yaml.DoubleQuotedStyle
}

var plainWord = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)

// replaceFile writes a file atomically. It follows a link, and keeps the file's mode and line ends.
func replaceFile(path string, content []byte) error {
	before, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return os.WriteFile(path, content, 0o644)
	}
	if path, err = RealPath(path); err != nil {
		return err
	}
	if bytes.Contains(before, []byte("\r\n")) {
		content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
	}
	return atomic.WriteFile(path, bytes.NewReader(content))
}
