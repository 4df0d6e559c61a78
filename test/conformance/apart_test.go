package conformance

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
)

var isApart = flag.Bool("apart", false, "this process runs one test for another")

// needsOwnProcess reports whether a test has secret config. A process remembers that, and would
// take the same text for a secret in other tests' sub-programs.
func needsOwnProcess(name string) bool {
	return !*isApart && lo.SomeBy(tests.LanguageTests[name].Runs, func(run tests.TestRun) bool { return run.Config.HasSecureValue() })
}

func runApart(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-all", "-apart", fmt.Sprint("-patience=", *patience),
		"-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), "TEST_NEEDS_MADE=1")
	output, err := cmd.CombinedOutput()
	t.Log(string(output))
	require.NoError(t, err)
	require.Contains(t, string(output), t.Name()+"/alone")
}
