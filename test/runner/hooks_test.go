package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func jsProgram(body string) testkit.Files {
	return testkit.Files{
		"Pulumi.yaml":  "name: app\nruntime: {name: nodejs, options: {typescript: false}}\n",
		"package.json": "{}",
		"index.js":     `const pulumi = require("@pulumi/pulumi"), config = new pulumi.Config();` + body,
	}
}

// destroy previews one and carries it out, with the source and the config, as the portal does.
func (s *server) destroy(config ...string) (planned, done ended) {
	s.t.Helper()
	spec := s.spec(run.Destroy, config...)
	spec.Source, spec.Options.RemoveStack = &run.Source{Ref: s.Path("app")}, true
	preview := spec
	preview.Options.PreviewOnly, preview.Report.Plan = true, true
	planned = s.do(preview)
	spec.Bounds = planned.bounds()
	return planned, s.do(spec)
}

func TestADestroyRunsTheProgramForItsDeleteHooks(t *testing.T) {
	t.Parallel()
	s := newServer(t, jsProgram(`
const backup = new pulumi.ResourceHook("backup", () => require("fs").appendFileSync(process.env.PROBE_LOG, "backup to " + config.require("to") + "\n"));
const db = new pulumi.CustomResource("probe:index:Thing", "db", { late: undefined }, { hooks: { beforeDelete: [backup] } });
const bad = new pulumi.CustomResource("probe:index:Thing", "bad", { fail: true }, { dependsOn: db });
bad.urn.apply(() => new pulumi.ComponentResource("test:index:Group", "unreached"));`))
	s.try(s.spec(run.Up, "to=tape")).requireFailure(t, run.Running, "told to fail")
	s.try(s.spec(run.Destroy)).requireFailure(t, run.Setup, "delete hooks")
	planned, done := s.destroy("to=tape")
	assert.Equal(t, []string{"delete db"}, planned.steps())
	assert.Equal(t, []string{"delete db"}, done.steps())
	assert.Equal(t, []run.Resource{}, done.Resources)
	assert.Equal(t, []string{"create db", "backup to tape", "delete db"}, s.ProbeLog())
}

func TestAnOrdinaryDestroyTakesConfigAndRunsNoProgram(t *testing.T) {
	t.Parallel()
	s := newServer(t, twoFiles)
	s.do(s.spec(run.Up))
	s.Write("app", scripted("exit 1"))
	_, done := s.destroy("path=other.txt", "undeclared:=hunter-one", "probe:region=south")
	assert.ElementsMatch(t, []string{"delete note", "delete data"}, done.steps())
	assert.Empty(t, done.Warnings)
	assert.Empty(t, s.Deployed("app/dev"))
}
