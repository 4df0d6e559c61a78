package testkit

import (
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Block is a block of code in a Markdown page.
type Block struct{ Language, Text string }

// NeedsCluster reports whether a block uses kubectl. test/operator runs those blocks, and test/docs runs the rest.
func (b Block) NeedsCluster() bool { return b.Language == "sh" && strings.Contains(b.Text, "kubectl ") }

// WalkMarkdown visits each node of a page of the repository, in order.
func WalkMarkdown(t testing.TB, page string, visit func(node ast.Node, source []byte)) {
	t.Helper()
	source := []byte(Read(t, Repo(page)))
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			visit(node, source)
		}
		return ast.WalkContinue, nil
	})
}

// Blocks returns a page's blocks of code, fenced or indented.
func Blocks(t testing.TB, page string) (blocks []Block) {
	t.Helper()
	WalkMarkdown(t, page, func(node ast.Node, source []byte) {
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			blocks = append(blocks, Block{string(node.Language(source)), string(node.Lines().Value(source))})
		case *ast.CodeBlock:
			blocks = append(blocks, Block{"", string(node.Lines().Value(source))})
		}
	})
	return blocks
}

// WriteExamples puts examples/ in the working directory, as at the top of a clone.
func (m *Machine) WriteExamples() {
	m.t.Helper()
	m.Write("examples", Example(m.t, "."))
}
