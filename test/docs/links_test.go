package docs_test

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark/ast"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestRelativeLinksResolve(t *testing.T) {
	t.Parallel()
	files := testkit.Checkout(t)
	exists := map[string]bool{}
	for name := range files {
		for ; name != "."; name = path.Dir(name) {
			exists[name] = true
		}
	}
	listed := map[string]bool{}
	for page := range files {
		if path.Ext(page) != ".md" || strings.Contains(page, "/testdata/") {
			continue
		}
		for _, link := range relativeLinks(t, page) {
			target := page
			if link.Path != "" {
				target = path.Join(path.Dir(page), link.Path)
			}
			listed[target] = listed[target] || page == "README.md"
			if assert.True(t, exists[target], "%s links to %s, which is no file", page, link) && link.Fragment != "" {
				assert.True(t, anchors(t, target)[link.Fragment], "%s links to %s, which is no heading", page, link)
			}
		}
	}
	for page := range files {
		if strings.HasPrefix(page, "docs/") && path.Ext(page) == ".md" {
			assert.True(t, listed[page], "README.md does not list %s", page)
		}
	}
}

func relativeLinks(t *testing.T, page string) (links []*url.URL) {
	testkit.WalkMarkdown(t, page, func(node ast.Node, _ []byte) {
		var destination []byte
		switch node := node.(type) {
		case *ast.Link:
			destination = node.Destination
		case *ast.Image:
			destination = node.Destination
		default:
			return
		}
		link, err := url.Parse(string(destination))
		require.NoError(t, err, "in %s", page)
		if !link.IsAbs() {
			links = append(links, link)
		}
	})
	return links
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, page string) map[string]bool {
	names := map[string]bool{}
	testkit.WalkMarkdown(t, page, func(node ast.Node, source []byte) {
		if node.Kind() != ast.KindHeading {
			return
		}
		plain := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(node.Lines().Value(source))), ""), " ", "-")
		name := plain
		for repeat := 1; names[name]; repeat++ {
			name = fmt.Sprintf("%s-%d", plain, repeat)
		}
		names[name] = true
	})
	return names
}

func TestArchitectureNamesEveryPackageAndOnlyFilesThatExist(t *testing.T) {
	files := testkit.Checkout(t)
	page := testkit.Read(t, testkit.Repo("docs", "architecture.md"))
	for _, named := range regexp.MustCompile("`([a-z_/]+\\.go)`").FindAllStringSubmatch(page, -1) {
		assert.FileExists(t, testkit.Repo("internal", named[1]))
	}
	for name := range files {
		if below, isInternal := strings.CutPrefix(name, "internal/"); isInternal {
			folder, _, _ := strings.Cut(below, "/")
			require.True(t, strings.Contains(page, "`"+folder+"`"), "architecture.md does not name %s", folder)
		}
	}
}
