package testkit

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Block is a block of code in a Markdown page.
type Block struct {
	Language, Text string
	// Output is what the page says that the block prints: the block of text that follows it.
	Output string
}

// RequireShown fails unless each line of the block's output was printed, in that order.
// Spaces may differ, and … stands for any text in a line.
func (b Block) RequireShown(t testing.TB, printed string) {
	t.Helper()
	rest := printed
	for line := range strings.Lines(b.Output) {
		words := strings.Fields(regexp.QuoteMeta(line))
		at := regexp.MustCompile(strings.ReplaceAll(strings.Join(words, " +"), "…", ".*?")).FindStringIndex(rest)
		require.NotNil(t, at, "the manual shows %q, which is missing or out of turn in what these commands print:\n%s\n%s", line, b.Text, printed)
		rest = rest[at[1]:]
	}
}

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
			block := Block{Language: string(node.Language(source)), Text: string(node.Lines().Value(source))}
			if _, follows := node.PreviousSibling().(*ast.FencedCodeBlock); follows && block.Language == "text" {
				blocks[len(blocks)-1].Output = block.Text
			} else {
				blocks = append(blocks, block)
			}
		case *ast.CodeBlock:
			blocks = append(blocks, Block{Text: string(node.Lines().Value(source))})
		}
	})
	return blocks
}

// WriteExamples puts examples/ in the working directory, as at the top of a clone.
func (m *Machine) WriteExamples() {
	m.t.Helper()
	m.Write("examples", Example(m.t, "."))
}
