package docs_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark/ast"
	tables "github.com/yuin/goldmark/extension/ast"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var (
	productFile = regexp.MustCompile(`^(api|internal)/.*\.(go|yaml)$`)
	// literalBreak is where a long string of Go goes on in the next line.
	literalBreak = regexp.MustCompile(`"\s*\+\s*"`)
)

func TestTroubleshootingQuotesMessagesOfTheSource(t *testing.T) {
	t.Parallel()
	var sources []string
	for name, text := range testkit.Checkout(t) {
		if productFile.MatchString(name) && !strings.HasSuffix(name, "_test.go") {
			sources = append(sources, literalBreak.ReplaceAllString(text, ""))
		}
	}
	messages := quotedMessages(t)
	require.Greater(t, len(messages), 30)
	for _, message := range messages {
		inOneLine := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(strings.Trim(message, "… ")), "…", ".*"))
		assert.True(t, slices.ContainsFunc(sources, inOneLine.MatchString), "no message in the source reads %q", message)
	}
}

// quotedMessages returns the code in the first column of the page's tables. In it, … stands for a name or a value.
func quotedMessages(t *testing.T) (messages []string) {
	testkit.WalkMarkdown(t, "docs/troubleshooting.md", func(node ast.Node, source []byte) {
		if cell := node.Parent(); node.Kind() == ast.KindCodeSpan && cell.Kind() == tables.KindTableCell && cell.PreviousSibling() == nil {
			messages = append(messages, string(node.FirstChild().(*ast.Text).Value(source)))
		}
	})
	return messages
}
