package program

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// editor changes a document's tree and its text together, so that the line
// numbers in later messages are still those of the author's file.
type editor struct {
	doc      *document
	edits    []textEdit
	appendix string
}

// textEdit replaces the first of the spellings that is found at a position.
type textEdit struct {
	line, column int
	spellings    []string
	replacement  string
}

// setText makes node the given string.
func (e *editor) setText(node *yaml.Node, text string) {
	if node.Tag == tagString && node.Value == text {
		return
	}
	edit := textEdit{
		line: node.Line, column: node.Column, replacement: JSONText(text),
		spellings: []string{JSONText(node.Value), "'" + node.Value + "'", node.Value},
	}
	if node.Tag == tagNull && node.Value == "" {
		edit.replacement = " " + edit.replacement
	}
	e.edits = append(e.edits, edit)
	*node = *newText(text)
}

// setField gives name a string value in mapping.
func (e *editor) setField(mapping *yaml.Node, name, text string) {
	if node := field(mapping, name); node != nil {
		e.setText(node, text)
		return
	}
	if mapping.Style&yaml.FlowStyle == 0 {
		addField(mapping, name, newText(text))
		e.appendix += name + ": " + JSONText(text) + "\n"
		return
	}
	mapping.Content = append([]*yaml.Node{newText(name), newText(text)}, mapping.Content...)
	e.edits = append(e.edits, textEdit{
		line: mapping.Line, column: mapping.Column,
		spellings: []string{"{"}, replacement: "{" + JSONText(name) + ": " + JSONText(text) + ", ",
	})
}

// text returns the edited text. Where an unusual layout defeats editing in
// place, it writes the tree out afresh.
func (e *editor) text() ([]byte, error) {
	lines := strings.Split(string(e.doc.text), "\n")
	// From the right, so that an edit does not move the next one's column.
	slices.SortStableFunc(e.edits, func(a, b textEdit) int { return cmp.Compare(b.column, a.column) })
	for _, edit := range e.edits {
		if edit.line >= 1 && edit.line <= len(lines) {
			lines[edit.line-1] = edit.apply(lines[edit.line-1])
		}
	}
	text := strings.Join(lines, "\n")
	if e.appendix != "" && text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	edited, err := parseAs(e.doc.path, []byte(text+e.appendix), false)
	if err == nil && sameTree(edited.root, e.doc.root) {
		return edited.text, nil
	}
	return encodeYAML(e.doc.root)
}

func (t textEdit) apply(line string) string {
	characters := []rune(line)
	start := min(t.column-1, len(characters))
	for _, spelling := range t.spellings {
		if rest, found := strings.CutPrefix(string(characters[start:]), spelling); found {
			return string(characters[:start]) + t.replacement + rest
		}
	}
	return line
}
