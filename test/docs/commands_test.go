// Package docs_test follows the manual as a reader would. Commands that need a cluster run in test/operator.
package docs_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var pages = map[string]struct {
	// illustrations are the blocks that no test runs, by their first lines.
	illustrations []string
	// shows is what the reader must see, in order.
	shows []string
	// needs gives the machine what the page says that its reader must have.
	needs func(*testkit.Machine)
}{
	"README.md": {
		illustrations: []string{"make test"}, // which is what runs this
		shows:         []string{"Stackyard is serving", "Stackyard is serving", "postgres://localhost:5432/orders"},
	},
	"docs/getting-started.md": {
		illustrations: []string{"kind create cluster"}, // which needs Docker
		shows: []string{
			"Pulumi engine v", "The heading of the page", "files/hello-yaml/dev/index.html", "My first stack", "1 updated", "3 deleted",
			"files/launch/dev/notes.txt", "deleted", "Stackyard is serving", "ready", "Old news",
		},
	},
	"docs/real-providers.md": {
		illustrations: []string{"export PGHOST=127.0.0.1 PGPORT=5432 PGUSER=postgres PGPASSWORD=your-password PGSSLMODE=disable", "packages:"},
		shows:         []string{"Visit 1, as orders in database orders", "deleted", "Stackyard is serving"},
		needs: func(m *testkit.Machine) {
			m.Env["PATH"] = testkit.Repo("bin") + ":" + m.UseCatalogExample().Bin + ":" + m.Env["PATH"]
		},
	},
}

// A block of YAML that starts with a path in a comment is a file for the reader to save.
var fileName = regexp.MustCompile(`^# (\S+\.yaml)$`)

func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	// The pages take turns, so that `go install` links only once.
	goPath := t.TempDir()
	for name, page := range pages {
		t.Run(name, func(t *testing.T) {
			m := testkit.New(t)
			m.Env["GOPATH"] = goPath
			m.WriteExamples()
			if page.needs != nil {
				page.needs(m)
			}
			shell := newShell(t, m)
			var passedOver []string
			for _, block := range testkit.Blocks(t, name) {
				first, _, _ := strings.Cut(block.Text, "\n")
				switch file := fileName.FindStringSubmatch(first); {
				case block.NeedsCluster():
				case block.Language == "yaml" && file != nil:
					m.Write(".", testkit.Files{file[1]: block.Text})
				case block.Language == "sh" && !slices.Contains(page.illustrations, first):
					shell.follow(block.Text)
				default:
					passedOver = append(passedOver, first)
				}
			}
			assert.Equal(t, page.illustrations, passedOver, "each block must be run, or be listed as an illustration")
			rest := shell.screen.String()
			for _, text := range page.shows {
				var found bool
				_, rest, found = strings.Cut(rest, text)
				require.True(t, found, "%q is not shown, or not in its turn:\n%s", text, shell.screen)
			}
		})
	}
}

// follow runs a block. If that starts a portal, it waits for it, and presses Ctrl-C unless it is in the background.
func (s *shell) follow(block string) {
	s.t.Helper()
	// This is the one departure from the page, since its port may be taken on this machine.
	block = strings.ReplaceAll(strings.TrimSpace(block), "127.0.0.1:8080", s.address)
	block, inBackground := strings.CutSuffix(block, "&")
	if !strings.Contains(block, "stackyard serve") {
		s.run(block)
		return
	}
	s.serve(strings.Replace(block, "stackyard serve", "stackyard serve --listen "+s.address, 1))
	response, err := http.Get("http://" + s.address + "/readyz")
	require.NoError(s.t, err)
	require.NoError(s.t, response.Body.Close())
	require.Equal(s.t, http.StatusOK, response.StatusCode)
	if !inBackground {
		s.run("kill -INT %% && wait")
	}
}
