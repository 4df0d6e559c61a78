package release_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// tryAsStranger serves the portal, deploys a starter and runs sub-programs. It returns the version that the binary names.
func tryAsStranger(t *testing.T, binary []byte) string {
	m := testkit.NewStranger(t, binary)
	versions := testkit.Decode[map[string]string](t, m.Run("version", "--json"))
	assert.Contains(t, testkit.Read(t, testkit.Repo("go.mod")), "github.com/pulumi/pulumi/pkg/v3 "+versions["engine"]+"\n")

	m.Serve()
	deploy := func(template, parameter, output string) string {
		m.Run("instance", "create", template, template, "-c", parameter, "--wait")
		instance := testkit.Decode[struct{ Outputs map[string]string }](t, m.Run("instance", "show", template, "--json"))
		require.True(t, strings.HasPrefix(instance.Outputs[output], m.Home), "%v", instance.Outputs)
		info, err := os.Stat(instance.Outputs[output])
		require.NoError(t, err)
		require.NotZero(t, info.Sys().(*syscall.Stat_t).Uid, "root wrote it")
		return testkit.Read(t, instance.Outputs[output])
	}
	assert.Contains(t, deploy("static-site", "title=From a stranger", "page"), "<h1>From a stranger</h1>")
	// Each page of the handbook is a sub-program.
	assert.Contains(t, deploy("team-handbook", "team=Strangers", "frontPage"), "<h1>Strangers: welcome</h1>")
	return versions["version"]
}
