package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// TestComparisonSeesChanges edits the program between its two modes.
func TestComparisonSeesChanges(t *testing.T) {
	goOffline(t)
	silence(t)
	tr := newTrial(t, yamlKit(t), "l2-resource-simple")
	alone, err := tr.alone(t)
	require.NoError(t, err)
	path := filepath.Join(tr.kept(tr.programs[0]), "Main.yaml")
	const other, resource = "  other: {type: 'simple:index:Resource', properties: {value: true}}\n", "    type: simple:Resource\n"
	original := testkit.Read(t, path)
	for subject, edit := range map[string][]string{
		"Inputs of":        {"value: true", "value: false"},
		"Outputs of":       {"value: true", "value: {fn::secret: true}"},
		"Protect of":       {resource, resource + "    options: {protect: true}\n"},
		"URN of":           {resource, resource + "    name: renamed\n"},
		"Dependencies of":  {"resources:\n", "resources:\n" + other, resource, resource + "    options: {dependsOn: ['${other}']}\n"},
		"export extra":     {"resources:\n", "outputs: {extra: 1}\nresources:\n"},
		"fault of the run": {"value: true", "value: ${missing}"},
	} {
		require.NoError(t, os.WriteFile(path, []byte(strings.NewReplacer(edit...).Replace(original)), 0o600))
		nested, err := tr.asSubProgram(t)
		require.NoError(t, err)
		require.Contains(t, strings.Join(differences(alone, nested, nil), "\n"), "update 1, "+subject)
	}
}

func TestSecretAgainAllowsOnlyMoreSecrets(t *testing.T) {
	const secretOne = `{"4dabf18193072939515e22adb298388d":"1b47061264138c4ac30d75fd1eb44270","plaintext":"1"}`
	require.True(t, secretAgain(`[{"a":1}]`, `[{"a":`+secretOne+`}]`))
	require.False(t, secretAgain(`[{"a":`+secretOne+`}]`, `[{"a":1}]`))
	require.False(t, secretAgain(`[{"a":2}]`, `[{"a":`+secretOne+`}]`))
	require.False(t, secretAgain(`[1]`, ``))
}
