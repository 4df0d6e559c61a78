package language

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestSkipInstallFindsTheEnvironmentOfAPrebuiltImage(t *testing.T) {
	const project, members = "[project]\nname = 'app'\n", "[tool.uv.workspace]\nmembers = ['stacks/*']\n"
	for name, tc := range map[string]struct {
		files         files
		options       map[string]any
		variable, out string
	}{
		"a member of a uv workspace": {files: files{pyproject: members}, out: ".venv"},
		"a member at any depth":      {files: files{pyproject: "[tool.uv.workspace]\nmembers = ['./**']"}, out: ".venv"},
		"an excluded project":        {files: files{pyproject: members + "exclude = ['stacks/app']", "uv.lock": ""}, out: "stacks/app/.venv"},
		"uv's variable":              {files: files{pyproject: members}, variable: "other", out: "other"},
		"the option":                 {files: files{pyproject: members}, variable: ".venv", options: map[string]any{"virtualenv": "../../other"}, out: "other"},
		"pip":                        {variable: "other", out: "stacks/app/.venv"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := sourcetest.WriteFiles(t, t.TempDir(), files{
				"stacks/app/" + pyproject: project, "stacks/app/.venv/bin/python": "", ".venv/bin/python": "", "other/bin/python": "",
			})
			sourcetest.WriteFiles(t, dir, tc.files)
			t.Setenv("UV_PROJECT_ENVIRONMENT", tc.variable)
			task := taskIn(dir, "stacks/app", tc.options)
			task.skipInstall = true
			python, err := choosePython(t.Context(), task)
			require.NoError(t, err)
			require.Equal(t, filepath.Join(dir, tc.out), python.venv)
		})
	}
}
