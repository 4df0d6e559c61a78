package reword

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	advice = regexp.MustCompile("`(stackyard|pulumi)[ `]|\\b(pass|with|or|and) --[a-z]|(?i:set|check|raise|in) (STACKYARD|PULUMI)_[A-Z]|\\((STACKYARD|PULUMI)_[A-Z]")
	// neverOnAServer matches what only Pulumi's CLI or a command of ours can reach.
	neverOnAServer = regexp.MustCompile("deploy this stack with `stackyard up`|`stackyard sdk` made this folder|`stackyard pack`")
)

// textOf joins the literals of a sum, and has a word for each of its other parts.
func textOf(node ast.Node) string {
	switch node := node.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(node.Value)
		return text
	case *ast.BinaryExpr:
		return textOf(node.X) + textOf(node.Y)
	}
	return "x"
}

func TestNoMessageBelowTheEngineKeepsItsAdvice(t *testing.T) {
	seen := 0
	for _, name := range strings.Fields("archive cache checkout component git home language language/yaml network program provider source state") {
		paths, err := filepath.Glob("../../" + name + "/*.go")
		require.NoError(t, err)
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			ast.Inspect(file, func(node ast.Node) bool {
				text := textOf(node)
				if !advice.MatchString(text) {
					return true
				}
				if seen++; !neverOnAServer.MatchString(text) {
					assert.NotRegexp(t, advice, Text(text), path)
				}
				return false
			})
		}
	}
	assert.Greater(t, seen, 10)
}

func TestWhatAProgramSaysIsLeftAlone(t *testing.T) {
	const said = "npm error: retry with --force, or set NODE_OPTIONS"
	assert.Equal(t, said, Text(said))
}
