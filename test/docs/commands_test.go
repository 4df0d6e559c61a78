// Package docs_test follows the manual as a reader would. Commands that need a cluster run in test/operator.
package docs_test

import (
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const nameYourPostgres = "export PGHOST=127.0.0.1 PGPORT=5432 PGUSER=postgres PGPASSWORD=your-password PGSSLMODE=disable"

// exceptions are the pages that need more than a machine with stackyard and examples/, or have blocks that no test runs.
var exceptions = map[string]struct {
	// illustrations are the blocks that no test runs, by their first lines.
	illustrations []string
	// needs gives the machine what the page says that its reader must have.
	needs func(*testing.T, *testkit.Machine)
}{
	"README.md":                            {illustrations: []string{"make test"}}, // which is what runs this
	"docs/guides/approve-in-kubernetes.md": {illustrations: []string{"kind create cluster", "metadata:", "apiVersion: rbac.authorization.k8s.io/v1"}},
	"docs/guides/go-to-production.md": {
		illustrations: []string{nameYourPostgres, "export STACKYARD_OIDC_CLIENT_SECRET=your-secret", "image: registry.example.com/stackyard:1.0"},
		needs:         postgresAndProviders,
	},
	"docs/guides/use-a-terraform-provider.md": {illustrations: []string{nameYourPostgres}, needs: postgresAndProviders},
}

func postgresAndProviders(t *testing.T, m *testkit.Machine) {
	m.Env["PATH"] = m.UseCatalogExample().Bin + ":" + m.Env["PATH"]
	m.Write("examples/catalog", testkit.Files{"catalog.yaml": testkit.Read(t, m.Path("catalog", "catalog.yaml"))})
}

var (
	// A block that starts with a path in a comment is a file for the reader to save.
	fileName = regexp.MustCompile(`^(?:#|//) (\S+\.(?:yaml|js))$`)
	failure  = regexp.MustCompile(`(?m)^(error: |Killed$)`)
)

func TestTheReadmeAndTheTutorialRun(t *testing.T) {
	t.Parallel()
	// The pages take turns, so that Go links the binary only once.
	goPath := t.TempDir()
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(page, func(t *testing.T) {
			m := testkit.New(t)
			m.Env["GOPATH"] = goPath
			followPage(t, m, page, testkit.Blocks(t, page))
		})
	}
}

func TestTheGuidesRun(t *testing.T) {
	t.Parallel()
	eachPage(t, `^docs/guides/`, func(t *testing.T, m *testkit.Machine, page string) {
		followPage(t, m, page, testkit.Blocks(t, page))
	})
}

func TestEachOtherPageStartsWithAnExampleThatRuns(t *testing.T) {
	t.Parallel()
	eachPage(t, `^docs/(reference/|concepts|troubleshooting)`, func(t *testing.T, m *testkit.Machine, page string) {
		blocks := testkit.Blocks(t, page)
		last := slices.IndexFunc(blocks, func(block testkit.Block) bool { return block.Output != "" })
		require.GreaterOrEqual(t, last, 0, "the page shows no output")
		followPage(t, m, page, blocks[:last+1])
	})
}

// eachPage runs a test for each page whose path matches and that is not generated, on a machine that has stackyard.
func eachPage(t *testing.T, pattern string, test func(*testing.T, *testkit.Machine, string)) {
	wanted := regexp.MustCompile(pattern)
	for page, text := range testkit.Checkout(t) {
		if !wanted.MatchString(page) || strings.HasPrefix(text, "<!-- `make generate`") {
			continue
		}
		t.Run(path.Base(page), func(t *testing.T) {
			t.Parallel()
			m := testkit.New(t)
			m.Env["PATH"] = testkit.Repo("bin") + ":" + m.Env["PATH"]
			test(t, m, page)
		})
	}
}

func followPage(t *testing.T, m *testkit.Machine, page string, blocks []testkit.Block) {
	m.WriteExamples()
	// A folder with the test's name in it would make the paths of providers' sockets too long.
	temp, err := os.MkdirTemp("", "")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(temp) })
	m.Setenv([]string{
		"TMPDIR=" + temp,
		"GIT_AUTHOR_NAME=reader", "GIT_AUTHOR_EMAIL=reader@example.com", "GIT_COMMITTER_NAME=reader", "GIT_COMMITTER_EMAIL=reader@example.com",
	})
	exception := exceptions[page]
	if exception.needs != nil {
		exception.needs(t, m)
	}
	shell := newShell(t, m)
	asOnThePage := strings.NewReplacer(m.Env["HOME"], "~", shell.address, "127.0.0.1:8080")
	var passedOver []string
	for _, block := range blocks {
		first, _, _ := strings.Cut(block.Text, "\n")
		switch file := fileName.FindStringSubmatch(first); {
		case block.NeedsCluster():
		case file != nil:
			m.Write(".", testkit.Files{file[1]: block.Text})
		case block.Language == "sh" && !slices.Contains(exception.illustrations, first):
			before := len(shell.screen.String())
			shell.follow(block)
			block.RequireShown(t, asOnThePage.Replace(shell.screen.String()[before:]))
		default:
			passedOver = append(passedOver, first)
		}
	}
	assert.Equal(t, exception.illustrations, passedOver, "each block must be run, or be listed as an illustration")
}

// follow runs a block. If that starts a portal, it waits for it, and presses Ctrl-C unless it is in the background.
func (s *shell) follow(block testkit.Block) {
	s.t.Helper()
	// This is the one departure from the page, since its port may be taken on this machine.
	commands := strings.ReplaceAll(strings.TrimSpace(block.Text), "127.0.0.1:8080", s.address)
	commands, inBackground := strings.CutSuffix(commands, "&")
	switch {
	case failure.MatchString(block.Output):
		s.fail(commands)
	case !strings.Contains(commands, "stackyard serve"):
		s.run(commands)
	default:
		s.serve(strings.Replace(commands, "stackyard serve", "stackyard serve --listen "+s.address, 1))
		response, err := http.Get("http://" + s.address + "/readyz")
		require.NoError(s.t, err)
		require.NoError(s.t, response.Body.Close())
		require.Equal(s.t, http.StatusOK, response.StatusCode)
		if !inBackground {
			s.run("kill -INT %% && wait")
		}
	}
}
