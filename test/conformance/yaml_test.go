package conformance

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/codegen"
	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func yamlKit(t *testing.T) *kit {
	return &kit{
		runtime: language.YAML, dir: t.TempDir(), generate: codegen.GenerateProject, official: underOfficialYAML,
		// The SDK is one file, which the generator copies into the project.
		build: func(dir string, _ []string) (string, error) {
			entries, err := os.ReadDir(dir)
			if err != nil {
				return "", err
			}
			return filepath.Join(dir, entries[0].Name()), nil
		},
		supply: func(string, string, []string) error { return nil },
	}
}

// underOfficialYAML runs the test under Pulumi's own plugin.
func underOfficialYAML(t *testing.T, tr *trial) error {
	return tr.run(t, "official", tests.LanguageTests[tr.name], nil, func(engineAddress string) string {
		cmd := exec.CommandContext(t.Context(), testkit.Tool(t, "bin", "pulumi-language-yaml"), engineAddress)
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		port, err := bufio.NewReader(stdout).ReadString('\n')
		require.NoError(t, err)
		return "127.0.0.1:" + strings.TrimSpace(port)
	})
}
