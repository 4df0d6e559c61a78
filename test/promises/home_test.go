package promises_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// The secrets that every stored home holds.
const (
	editorPassword = "stored-editor-password"
	stackToken     = "stored-stack-token"
)

var homes = filepath.Join("testdata", "homes")

func TestStoredHomes(t *testing.T) {
	t.Parallel()
	if *homeToRecord != "" {
		recordHome(t, filepath.Join(homes, *homeToRecord))
	}
	stored, err := os.ReadDir(homes)
	require.NoError(t, err)
	require.NotEmpty(t, stored)
	for _, home := range stored {
		for name, check := range map[string]func(*testing.T, *testkit.Machine){
			"portal": checkPortal, "stack": checkStack, "journal": checkJournal,
		} {
			t.Run(home.Name()+"/"+name, func(t *testing.T) {
				t.Parallel()
				m := testkit.New(t)
				require.NoError(t, os.CopyFS(m.Home, os.DirFS(filepath.Join(homes, home.Name()))))
				check(t, m)
			})
		}
	}
}

type instance struct {
	Status, Template, Stack string
	Parameters, Outputs     map[string]any
}

func show(t *testing.T, m *testkit.Machine, name string) instance {
	t.Helper()
	return testkit.Decode[instance](t, m.Run("instance", "show", name, "--json"))
}

func checkPortal(t *testing.T, m *testkit.Machine) {
	m.Serve()
	login := func() string { return m.Run("instance", "reveal", "news", "editorLogin").Stdout }
	news := show(t, m, "news")
	require.Equal(t, []any{"ready", "static-site", "Stored"}, []any{news.Status, news.Template, news.Parameters["title"]})
	require.Equal(t, "editor:"+editorPassword+"\n", login())
	require.Contains(t, m.Deployed(news.Stack)["index.html"], "<h1>Stored</h1>")
	assert.Contains(t, m.Run("run", "logs", "1").String(), "created")

	m.Run("instance", "set", "news", "-c", "title=Edited", "--wait")
	require.Contains(t, m.Deployed(news.Stack)["index.html"], "<h1>Edited</h1>")
	require.Equal(t, "editor:"+editorPassword+"\n", login(), "the secret parameter is kept")

	m.Run("instance", "destroy", "news", "--yes", "--wait")
	require.Empty(t, m.Deployed(news.Stack))
}

func checkStack(t *testing.T, m *testkit.Machine) {
	outputs := func() map[string]any {
		return testkit.Decode[map[string]any](t, m.Run("outputs", "-s", "notes/dev", "--json", "--show-secrets"))
	}
	require.Equal(t, map[string]any{"text": "stored", "token": stackToken}, outputs())

	// The program is in another folder than the one that deployed it.
	m.Write("notes", testkit.Files{"Pulumi.yaml": notes})
	report := m.Up("notes", "-c", "text=edited", "--take-over")
	assert.Equal(t, map[string]int{"same": 1, "update": 1}, report.Changes)
	require.Equal(t, map[string]any{"text": "edited", "token": stackToken}, outputs(), "the secret config is kept")
	require.Equal(t, testkit.Files{"note.txt": "edited"}, m.Deployed("notes/dev"))

	m.Do("destroy", "-s", "notes/dev")
	require.Empty(t, m.Deployed("notes/dev"))
}

func checkJournal(t *testing.T, m *testkit.Machine) {
	require.False(t, isCheckpointed(m), "only the journal knows of the file")
	require.Equal(t, testkit.Files{"finished.txt": "before the crash"}, m.Deployed("crashed/dev"))
	// The lock is another machine's, so no one can prove that its holder is dead.
	assert.Contains(t, m.Fail("destroy", "-s", "crashed/dev", "--yes"), "stackyard unlock")

	assert.Contains(t, m.Run("unlock", "-s", "crashed/dev").String(), "Recovered stack")

	require.True(t, isCheckpointed(m))
	pending := m.State("crashed/dev").PendingOperations
	require.Len(t, pending, 1)
	assert.Equal(t, "unfinished", pending[0].Resource.URN.Name())
	m.Run("repair", "-s", "crashed/dev", "--discard", "unfinished")
	m.Do("destroy", "-s", "crashed/dev")
	require.Empty(t, m.Deployed("crashed/dev"))
}

// isCheckpointed reports whether Pulumi's own file has the step that finished before the crash.
func isCheckpointed(m *testkit.Machine) bool {
	for _, resource := range m.State("crashed/dev").Resources {
		if resource.URN.Name() == "finished" {
			return true
		}
	}
	return false
}
