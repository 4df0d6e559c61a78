package runner_test

import (
	"encoding/json"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// requireNoCommandLine looks at all that a server is told.
func (e ended) requireNoCommandLine(t *testing.T) {
	t.Helper()
	told := lo.Must(json.Marshal([]any{e.Failure, e.Warnings, e.events}))
	assert.NotRegexp(t, "`(stackyard|pulumi) | --[a-z]| -[cs] |(STACKYARD|PULUMI)_[A-Z]", string(told))
}

func TestAFailureAdvisesNothingThatNeedsACommandLine(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(`config:
	zone: {type: string}
resources:
	db: {type: probe:index:Server, properties: {zone: "${zone}"}, options: {protect: true}}`))
	fails := func(spec run.Spec, stage run.Stage, words string) {
		t.Helper()
		got := s.try(spec)
		got.requireFailure(t, stage, words)
		got.requireNoCommandLine(t)
	}
	fails(s.spec(run.Destroy), run.Setup, "there is no stack")
	fails(s.spec(run.Up), run.Setup, "zone")
	s.do(s.spec(run.Up, "zone=north", "undeclared=1")).requireNoCommandLine(t)
	fails(s.spec(run.Preview, "zone=south"), run.Previewing, "first deploy the program without the option `protect`")
	fails(s.spec(run.Destroy), run.Running, "first deploy the program without the option `protect`")

	s.Write("app", jsProgram(`config.require("size");`))
	fails(s.spec(run.Preview), run.Previewing, "give a value for app:size")
	s.Env["PULUMI_CONFIG_PASSPHRASE"] = "another passphrase"
	fails(s.spec(run.Preview), run.Setup, "incorrect passphrase")
	delete(s.Env, "PULUMI_CONFIG_PASSPHRASE")
	fails(s.spec(run.Preview), run.Setup, "no passphrase was given")
}
