package web

import (
	"html/template"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// markdown renders a README. Goldmark leaves raw HTML out unless it is told otherwise.
func markdown(readme string) (template.HTML, error) {
	// The default way to align a column is a style attribute, which the content security policy forbids.
	tables := extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))
	converter := goldmark.New(goldmark.WithExtensions(tables, extension.Strikethrough, extension.Linkify))
	source := []byte(readme)
	document := converter.Parser().Parse(text.NewReader(source))
	var nodes []ast.Node
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			nodes = append(nodes, node)
		}
		return ast.WalkContinue, nil
	})
	for _, node := range nodes {
		sanitize(node, source)
	}
	var out strings.Builder
	err := converter.Renderer().Render(&out, source, document)
	return template.HTML(out.String()), err
}

// sanitize reduces images to their text, since loading one would tell another site who is reading.
// It does the same to links that are neither web nor mail addresses.
func sanitize(node ast.Node, source []byte) {
	switch node := node.(type) {
	case *ast.Heading:
		// The page has its own h1.
		node.Level = min(node.Level+1, 6)
	case *ast.Image:
		unwrap(node)
	case *ast.Link:
		if !isWebAddress(string(node.Destination)) && !strings.HasPrefix(string(node.Destination), "mailto:") {
			unwrap(node)
		}
	case *ast.AutoLink:
		if node.AutoLinkType != ast.AutoLinkEmail && !isWebAddress(string(node.URL(source))) {
			node.Parent().ReplaceChild(node.Parent(), node, ast.NewString(node.Label(source)))
		}
	}
}

func unwrap(node ast.Node) {
	parent := node.Parent()
	for node.HasChildren() {
		parent.InsertBefore(parent, node, node.FirstChild())
	}
	parent.RemoveChild(parent, node)
}
