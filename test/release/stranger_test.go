package release_test

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// tryAsStranger deploys a folder, serves the portal, and deploys starters there. It returns the version that the binary names.
func tryAsStranger(t *testing.T, binary []byte) string {
	m := testkit.NewStranger(t, binary)
	versions := testkit.Decode[map[string]string](t, m.Run("version", "--json"))
	assert.Contains(t, testkit.Read(t, testkit.Repo("go.mod")), "github.com/pulumi/pulumi/pkg/v3 "+versions["engine"]+"\n")

	m.Write("app", testkit.Files{
		"Pulumi.yaml": "name: app\nruntime: yaml\nresources: {child: {type: stackyard:index:Program, properties: {source: ./child}}}\n" +
			"outputs: {said: '${child.outputs.said}'}",
		"child/Pulumi.yaml": "name: child\nruntime: yaml\noutputs: {said: hello}",
	})
	m.Own("app")
	assert.Equal(t, "hello", m.Up("app").Outputs["said"])

	portal := m.Serve()
	stylesheet := regexp.MustCompile(`rel="stylesheet" href="([^"]+)"`).FindStringSubmatch(fetch(t, portal.Link))
	require.NotNil(t, stylesheet)
	assert.NotEmpty(t, fetch(t, portal.URL+stylesheet[1]))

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

func fetch(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}
