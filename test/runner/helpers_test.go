// Package runner_test drives the built binary as the portal does: through process.Runners.
package runner_test

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const (
	// passphrase has the form of a generated one, whose key is derived only once.
	passphrase = "CORRECTHORSEBATTERYSTAPLECORRECTHORSEBATTERYSTAPLE22"
	patience   = 5 * time.Minute
	tick       = 20 * time.Millisecond
)

// server starts runners for stack app/dev, whose program is the folder "app".
type server struct {
	*testkit.Machine
	t       *testing.T
	runners process.Runners
	backend string
	key     []byte
	started int
}

func newServer(t *testing.T, files testkit.Files) *server {
	t.Helper()
	m := testkit.New(t)
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
	m.Write("app", files)
	return &server{
		Machine: m, t: t, key: run.NewKey(), backend: "file://" + filepath.Join(m.Home, "state") + "?create_dir=true",
		runners: process.Runners{Binary: testkit.Binary(t), Dir: m.Path("runners"), Home: m.Home},
	}
}

// program is a YAML program with the given resources and more, indented by tabs.
func program(body string) testkit.Files {
	return testkit.Files{"Pulumi.yaml": "name: app\nruntime: yaml\n" + strings.ReplaceAll(body, "\t", "  ") + "\n"}
}

func (s *server) useCloud() *statetest.Cloud {
	cloud := statetest.NewCloud(s.t)
	maps.Copy(s.Env, cloud.Env)
	s.backend = cloud.URL
	return cloud
}

func onEachBackend(t *testing.T, files testkit.Files, test func(*testing.T, *server)) {
	t.Run("self-managed", func(t *testing.T) {
		t.Parallel()
		test(t, newServer(t, files))
	})
	t.Run("cloud", func(t *testing.T) {
		t.Parallel()
		s := newServer(t, files)
		s.useCloud()
		test(t, s)
	})
}

// spec takes config as KEY=VALUE, or as KEY:=VALUE for a secret.
func (s *server) spec(operation run.Operation, config ...string) run.Spec {
	spec := run.Spec{
		Operation: operation, Project: "app", Stack: "dev", Backend: s.backend, Config: map[string]run.Value{},
		Isolation: run.Isolation{NoSourceSettings: true}, Report: run.Report{Steps: true},
		Options: run.Options{Approved: true, SkipPreview: true},
	}
	if operation != run.Destroy && operation != run.Refresh {
		spec.Source = &run.Source{Ref: s.Path("app")}
	}
	for _, setting := range config {
		key, text, _ := strings.Cut(setting, "=")
		key, secret := strings.CutSuffix(key, ":")
		spec.Config[key] = run.Value{Text: text, Secret: secret}
	}
	return spec
}

func (s *server) newHandle() string {
	s.started++
	handle := s.runners.Handle(fmt.Sprintf("run-%d", s.started))
	s.t.Cleanup(func() { require.NoError(s.t, s.runners.Remove(context.Background(), handle)) })
	return handle
}

func (s *server) launch(launch executor.Launch) (handle string) {
	s.t.Helper()
	handle, launch.Key, launch.Env = s.newHandle(), s.key, s.Env
	require.NoError(s.t, s.runners.Start(s.t.Context(), handle, launch))
	return handle
}

// folder is that of the last runner.
func (s *server) folder() string { return s.Path("runners", fmt.Sprintf("run-%d", s.started)) }

// ended is what a server learns from a runner.
type ended struct {
	run.Result
	outcome executor.Outcome
	events  []run.Event
}

func (s *server) follow(handle string) ended {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	var got ended
	var err error
	got.outcome, err = s.runners.Follow(ctx, handle, s.key, func(event run.Event) { got.events = append(got.events, event) })
	require.NoError(s.t, err, got.log())
	got.Result = got.outcome.Result
	return got
}

func (s *server) try(spec run.Spec) ended {
	s.t.Helper()
	got := s.follow(s.launch(executor.Launch{Spec: spec}))
	require.True(s.t, got.outcome.Reported && got.outcome.Dead, got.log())
	return got
}

func (s *server) do(spec run.Spec) ended {
	s.t.Helper()
	got := s.try(spec)
	require.Nil(s.t, got.Failure, got.log())
	return got
}

func (e ended) log() string {
	var lines []string
	for _, event := range e.events {
		if event.Kind == run.Text {
			lines = append(lines, event.Text)
		}
	}
	return strings.Join(lines, "\n")
}

func (e ended) requireFailure(t *testing.T, stage run.Stage, words ...string) {
	t.Helper()
	require.NotNil(t, e.Failure, e.log())
	for _, text := range words {
		require.Contains(t, e.Failure.Message, text, e.log())
	}
	require.Equal(t, stage, e.Failure.Stage, e.Failure.Message)
}

// steps gives each as "action name".
func (e ended) steps() (steps []string) {
	for _, step := range e.Steps {
		steps = append(steps, step.Action+" "+step.Name)
	}
	return steps
}

func (e ended) step(t *testing.T, name string) run.Step {
	t.Helper()
	for _, step := range e.Steps {
		if step.Name == name {
			return step
		}
	}
	require.FailNow(t, "no step of "+name, "%v", e.steps())
	return run.Step{}
}

// progress gives the last step event of each resource as "kind step".
func (e ended) progress() map[string]string {
	last := map[string]string{}
	for _, event := range e.events {
		if event.Step != "" {
			last[event.Name] = string(event.Kind) + " " + event.Step
		}
	}
	return last
}

// bounds are those that a preview agrees to.
func (e ended) bounds() *run.Bounds {
	bounds := &run.Bounds{Plan: e.Plan}
	for _, step := range e.Steps {
		if step.Removes() {
			bounds.Removals = append(bounds.Removals, step.URN)
		}
	}
	return bounds
}
