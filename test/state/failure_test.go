package state_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// The engine quotes the code that declared a failed resource, and each kind of backend has its own way to the display.
func TestAFailureQuotesNoCode(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"folder", "cloud"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			m := machineWith(t, "name: app\nruntime: python")
			m.Write("app", testkit.Files{"__main__.py": `import pulumi
class Thing(pulumi.CustomResource):
    def __init__(self, name, inputs):
        super().__init__("probe:index:Thing", name, inputs)
Thing("db", {"fail": True, "value": pulumi.Output.secret("` + password + `")})
`})
			if backend == "cloud" {
				useBackend(m, statetest.NewCloud(t).Service)
			}
			log := m.FailUp("app", "--skip-preview")
			assert.Regexp(t, `(?s)Diagnostics:.*the probe was told to fail`, log)
			assert.NotContains(t, log, password)
			assert.NotContains(t, log, "__main__.py")
		})
	}
}
