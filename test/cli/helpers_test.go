package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

type files = testkit.Files

// stack is the stack of most tests.
const stack = "app/dev"

// yamlProgram returns the project app. Tabs in body stand for two spaces.
func yamlProgram(body string) files {
	return files{"Pulumi.yaml": "name: app\nruntime: yaml\n" + strings.ReplaceAll(body, "\t", "  ") + "\n"}
}

func saying(text string) files { return yamlProgram("outputs: {said: " + text + "}") }

// machine has a program in the folder app.
func machine(t *testing.T, program files) *testkit.Machine {
	t.Parallel()
	m := testkit.New(t)
	m.Write("app", program)
	return m
}

func urn(typeAndName string) string { return "urn:pulumi:dev::app::" + typeAndName }

func requireNoStack(t *testing.T, m *testkit.Machine) {
	t.Helper()
	require.Empty(t, testkit.ReadTree(t, filepath.Join(m.Home, "state", ".pulumi", "stacks")))
	require.Empty(t, testkit.ReadTree(t, filepath.Join(m.Home, "state", ".pulumi", "locks")))
	require.NoDirExists(t, filepath.Join(m.Home, "keys"))
}
