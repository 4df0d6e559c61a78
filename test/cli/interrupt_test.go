package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// midStep starts an update, and returns while its resource slow is being created.
func midStep(t *testing.T) (*testkit.Machine, *exec.Cmd, *testkit.Screen, *testkit.Gate) {
	gate := testkit.NewGate(t)
	m := machine(t, yamlProgram("resources:\n\told: {type: probe:index:Thing}"))
	m.Up("app")
	m.Write("app", yamlProgram(`
resources:
	slow: {type: probe:index:Thing, properties: {gate: "`+gate.URL+`"}}
	next: {type: probe:index:Thing, properties: {value: "${slow.late}"}}`))
	cmd, screen := m.Command("up", "app", "-s", "dev", "--skip-preview"), testkit.NewScreen(t)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = screen, screen, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	gate.Await()
	return m, cmd, screen, gate
}

// pressCtrlC signals the whole group, as a terminal does.
func pressCtrlC(t *testing.T, cmd *exec.Cmd) {
	require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
}

func requireUnlocked(t *testing.T, m *testkit.Machine) {
	require.Empty(t, testkit.ReadTree(t, filepath.Join(m.Home, "state", ".pulumi", "locks")))
}

func TestOneInterruptFinishesTheStepsInFlight(t *testing.T) {
	m, cmd, screen, gate := midStep(t)
	pressCtrlC(t, cmd)
	screen.Await("Cancelling")
	gate.Open()
	require.Error(t, cmd.Wait())
	require.Equal(t, 1, cmd.ProcessState.ExitCode())
	require.Contains(t, screen.String(), "error: interrupted")

	require.Equal(t, []string{"create old", "create slow"}, m.ProbeLog())
	require.EqualValues(t, "slow", m.Resource(stack, "::slow").ID)
	require.Empty(t, m.State(stack).PendingOperations)
	requireUnlocked(t, m)
}

func TestTwoInterruptsStop(t *testing.T) {
	m, cmd, screen, _ := midStep(t)
	pressCtrlC(t, cmd)
	screen.Await("Cancelling")
	pressCtrlC(t, cmd)
	require.Error(t, cmd.Wait())
	require.NotContains(t, screen.String(), "goroutine ")

	pending := m.State(stack).PendingOperations
	require.Len(t, pending, 1, "%s", screen)
	require.Equal(t, "slow", pending[0].Resource.URN.Name())
	m.Resource(stack, "::old")
	requireUnlocked(t, m)
}

func TestKilledUpdateLeavesAPendingStep(t *testing.T) {
	m, cmd, _, gate := midStep(t)
	require.NoError(t, cmd.Process.Signal(os.Kill))
	require.Error(t, cmd.Wait())
	gate.Open()
	require.Contains(t, m.Run("unlock", "-s", stack).Stdout, "Unlocked")
	require.Len(t, m.State(stack).PendingOperations, 1)
	require.Contains(t, m.FailUp("app"), "stopped while creating slow")

	resources := m.Deployed(stack)
	m.Do("refresh", "-s", stack, "--clear-pending-creates", "--preview-only")
	require.Len(t, m.State(stack).PendingOperations, 1)
	m.Do("refresh", "-s", stack, "--clear-pending-creates")
	require.Empty(t, m.State(stack).PendingOperations)
	require.Len(t, m.Deployed(stack), len(resources))
	require.Contains(t, m.Fail("unlock", "-s", "app/mistyped"), "there is no stack app/mistyped")
}

func TestRunTimeHasALimit(t *testing.T) {
	m := machine(t, files{"__main__.py": "import threading\nthreading.Event().wait()"})
	m.Env["STACKYARD_MAX_RUN_TIME"] = "2s"
	require.Contains(t, m.FailUp("app"), "raise STACKYARD_MAX_RUN_TIME")
	requireUnlocked(t, m)
}

func TestRunTimeHasALimitWhenAToolHangs(t *testing.T) {
	m := machine(t, files{"Pulumi.yaml": "name: app\nruntime: go", "go.mod": "module app", "main.go": "package main"})
	m.Write("tools", files{"go": "#!/bin/sh\nexec tail -f /dev/null"})
	require.NoError(t, os.Chmod(m.Path("tools", "go"), 0o700))
	m.Env["PATH"], m.Env["STACKYARD_MAX_RUN_TIME"] = m.Path("tools")+":"+m.Env["PATH"], "2s"
	require.Contains(t, m.FailUp("app"), "raise STACKYARD_MAX_RUN_TIME")
}
