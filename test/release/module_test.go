package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/zip"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func linesOf(t *testing.T, program string, args ...string) []string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = testkit.Repo(), os.Stderr
	output, err := cmd.Output()
	require.NoError(t, err)
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' || r == 0 })
}

// A module's zip leaves out links, nested modules and what git ignores, and refuses some names.
func TestTheModuleHasAllThatGoInstallNeeds(t *testing.T) {
	t.Parallel()
	module, err := modfile.Parse("go.mod", []byte(testkit.Read(t, testkit.Repo("go.mod"))), nil)
	require.NoError(t, err)
	assert.Empty(t, module.Replace)
	assert.Empty(t, module.Exclude)

	clone := t.TempDir()
	sourcetest.WriteFiles(t, clone, testkit.Checkout(t))
	checked, err := zip.CheckDir(clone)
	require.NoError(t, err)
	embedded := linesOf(t, "go", "list", "-deps", "-f",
		`{{if and .Module .Module.Main}}{{range .EmbedFiles}}{{$.ImportPath}}/{{.}}{{"\n"}}{{end}}{{end}}`, "./cmd/stackyard")
	require.NotEmpty(t, embedded)
	for _, file := range embedded {
		assert.Contains(t, checked.Valid, filepath.Join(clone, strings.TrimPrefix(file, module.Module.Mod.Path)))
	}
}

func TestMakeTestNamesWhatIsMissingBeforeItBuilds(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	command := m.Program("make", "-C", testkit.Repo(), "test", "TOOLS="+m.Path("tools"))
	command.Env = []string{"PATH=" + m.Dir}

	output := m.Start(command)()

	assert.NotZero(t, output.Status)
	assert.Regexp(t, `(?s)cannot fetch.*\n  Go.*\n  git.*\n  micromamba.*\n  Chromium`, output.Stderr)
	assert.NotContains(t, output.String(), "go build")
}
