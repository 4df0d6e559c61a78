package portaltest

import (
	"context"
	"errors"
	"maps"
	"path"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Program is the one template that a Cloud can run. A change of encoding replaces its database.
const Program = `name: shop
runtime: yaml
config:
  encoding: {type: string, default: utf8}
  note: {type: string, default: none}
  title: {type: string, default: hello}
  password: {type: string, secret: true, default: ""}
`

// Resources are the properties of each resource, by its name.
type Resources map[string]map[string]string

func (r Resources) clone() Resources {
	return lo.MapValues(r, func(properties map[string]string, _ string) map[string]string { return maps.Clone(properties) })
}

// Wanted returns the resources that Program deploys at a version.
func Wanted(version string, values map[string]string) Resources {
	return Resources{
		"database": {"encoding": values["encoding"], "note": values["note"], "password": values["password"]},
		"page":     {"title": values["title"], "version": version},
	}
}

// outputsOf returns Program's outputs, which are its values. password is a secret.
// A version with "bare" in its name has no title.
func outputsOf(version string, values map[string]string) map[string]string {
	return lo.PickBy(lo.Assign(map[string]string{"password": ""}, values), func(name, _ string) bool {
		return name == "password" || name == "note" || name == "encoding" || (name == "title" && !strings.Contains(version, "bare"))
	})
}

// Fault is a way in which a runner goes wrong.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	// Refuses fails before any step, in a preview too.
	Refuses
	// BreaksOff fails an apply after its first step.
	BreaksOff
	// Dies kills an apply's runner in its first step, which takes effect but is not recorded.
	Dies
)

// Stack is what a Cloud holds for one instance.
type Stack struct {
	Real, State Resources
	// Outputs are those of the last deployment, even if that failed.
	Outputs map[string]string
	// Pending is the resource of a create that was interrupted.
	Pending string
	// Touched counts the steps taken, Removed the removals among them, and Doubled the creates of resources that already
	// existed.
	Touched, Removed, Doubled int
}

// Cloud is an executor.Runners that plays the engine and a provider in memory. Only one goroutine may use it.
type Cloud struct {
	// Fault, if set, picks the fault for each runner.
	Fault func(spec run.Spec) Fault
	// Meanwhile, if set, is called while a runner is at work. Follow returns its error, as if the server had stopped.
	Meanwhile func(spec run.Spec) error
	// Unreachable runners cannot be killed.
	Unreachable bool

	begin    func(ctx context.Context, runID int64, token string) error
	versions map[string]string
	stacks   map[string]*Stack
	runners  map[string]*fakeRunner
}

type fakeRunner struct {
	launch  executor.Launch
	outcome *executor.Outcome
}

var _ executor.Runners = (*Cloud)(nil)

// Stack returns a stack by its name, with or without its project, and creates it if need be.
func (c *Cloud) Stack(name string) *Stack {
	name = path.Base(name)
	if c.stacks[name] == nil {
		c.stacks[name] = &Stack{Real: Resources{}, State: Resources{}}
	}
	return c.stacks[name]
}

// Handle implements executor.Runners.
func (*Cloud) Handle(name string) string { return name }

// Start implements executor.Runners.
func (c *Cloud) Start(_ context.Context, handle string, launch executor.Launch) error {
	c.runners[handle] = &fakeRunner{launch: launch}
	return nil
}

// Follow does a runner's work, once.
func (c *Cloud) Follow(ctx context.Context, handle string, _ []byte, _ func(run.Event)) (executor.Outcome, error) {
	runner := c.runners[handle]
	if runner.outcome != nil {
		return *runner.outcome, nil
	}
	spec, gate := runner.launch.Spec, runner.launch.Gate
	runID, _ := strconv.ParseInt(path.Base(gate.URL), 10, 64)
	if err := c.begin(ctx, runID, gate.Token); err != nil {
		return failed(run.Setup, err.Error()), nil
	}
	fault := NoFault
	if c.Fault != nil {
		fault = c.Fault(spec)
	}
	runner.outcome = new(c.Stack(spec.Stack).carryOut(spec, c.versions[spec.Source.Revision], fault))
	if c.Meanwhile != nil {
		return *runner.outcome, c.Meanwhile(spec)
	}
	return *runner.outcome, nil
}

// Cancel does nothing, since a fake runner's work takes no time.
func (*Cloud) Cancel(context.Context, string) error { return nil }

// Kill implements executor.Runners.
func (c *Cloud) Kill(context.Context, string) error {
	return lo.Ternary(c.Unreachable, errors.New("the runner is on another host"), nil)
}

// Remove implements executor.Runners.
func (c *Cloud) Remove(_ context.Context, handle string) error {
	delete(c.runners, handle)
	return nil
}
