package promises_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/yuin/goldmark/ast"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// manual is all that the user docs write as code.
type manual struct {
	code  string
	names map[string]bool
}

var (
	namePattern = regexp.MustCompile(`[A-Za-z_][\w-]*`)
	// route is the start of a subject such as "GET /api/v1/runs/{id} 200.status".
	route       = regexp.MustCompile(`^[A-Z]+ (/api/v1)?(/\S*)`)
	routeOption = regexp.MustCompile(`\\\{\w+\\\}`)
	// structure is what a subject says of a name's place and form, which no caller writes.
	structure = regexp.MustCompile(`^(catalog|go|python|typescript)\b|\([a-z']+\)|<key>|\.(__init__|constructor)| (inputs|outputs|embeds .*)|` +
		` (body|default|(path|query|header)\.)| (application|text)/[a-z+-]+`)
)

func newManual(code string) manual {
	m := manual{code: code, names: map[string]bool{}}
	for _, name := range namePattern.FindAllString(code, -1) {
		m.names[name] = true
	}
	return m
}

func readManual(t *testing.T) manual {
	var code strings.Builder
	for page := range testkit.Checkout(t) {
		forUsers := page == "README.md" || strings.HasPrefix(page, "docs/") && page != "docs/architecture.md" && page != "docs/contributing.md"
		if !forUsers || !strings.HasSuffix(page, ".md") {
			continue
		}
		for _, block := range testkit.Blocks(t, page) {
			code.WriteString(block.Text)
		}
		testkit.WalkMarkdown(t, page, func(node ast.Node, source []byte) {
			if text, ok := node.(*ast.Text); ok && node.Parent().Kind() == ast.KindCodeSpan {
				code.WriteString("\n" + string(text.Value(source)) + "\n")
			}
		})
	}
	return newManual(code.String())
}

// shows reports whether the manual has a subject's route, if it has one, and each of its names.
func (m manual) shows(subject string) bool {
	if match := route.FindStringSubmatch(subject); match != nil {
		path := routeOption.ReplaceAllString(regexp.QuoteMeta(match[2]), `[^/\s]+`)
		// The manual may leave out the API's prefix, and gives a page's path after the portal's address.
		prefix := "PORTAL"
		if match[1] != "" {
			prefix = "(^|/api/v1)"
		}
		if !regexp.MustCompile(`(?m)` + prefix + path + `["\s]`).MatchString(m.code) {
			return false
		}
		subject = subject[len(match[0]):]
	}
	names := namePattern.FindAllString(structure.ReplaceAllString(subject, " "), -1)
	return !slices.ContainsFunc(names, func(name string) bool { return !m.names[name] })
}

func TestOnlyWhatTheManualShowsIsPromised(t *testing.T) {
	t.Parallel()
	m := newManual(`stackyard up --yes; curl "$URL/api/v1/runs/1/stream" --json '{"events": 1}'; targets: [{lifetime: 1d}]`)
	for subject, shown := range map[string]bool{
		"stackyard up --yes": true, "stackyard up --quiet": false,
		"GET /api/v1/runs/{id}/stream 200.events[]": true, "GET /api/v1/runs/{id}/stream 200.next": false, "GET /api/v1/runs/{id}": false,
		"catalog.targets[].lifetime(object)": true, "catalog.targets[].lifetime(object).max": false,
	} {
		assert.Equal(t, shown, m.shows(subject), subject)
	}
}
