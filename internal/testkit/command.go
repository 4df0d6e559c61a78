package testkit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// Output is what a command printed, and how it ended.
type Output struct {
	Stdout, Stderr string
	Status         int
}

// String is both streams.
func (o Output) String() string { return o.Stdout + o.Stderr }

// Decode reads standard output as one JSON document.
func Decode[T any](t testing.TB, output Output) T {
	t.Helper()
	var document T
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &document), "%s", output)
	return document
}

// Report is the JSON document of an operation.
type Report struct {
	OutputChanges []run.Diff
	Unpreviewed   []run.Unpreviewed
	Revision      string
	Changes       map[string]int
	Outputs       map[string]any
	// Log is what went to standard error.
	Log string `json:"-"`
}

// Command returns stackyard, ready to start. It is killed if the test ends first.
func (m *Machine) Command(args ...string) *exec.Cmd {
	m.t.Helper()
	if m.installed != "" {
		return m.Program(m.installed, args...)
	}
	return m.Program(Binary(m.t), args...)
}

// Program returns any program, ready to start on this machine.
func (m *Machine) Program(path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.t.Context(), path, args...)
	cmd.Dir = m.Dir
	if m.user != nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: m.user}
	}
	for name, value := range m.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// Start starts a command. Calling wait gives its output.
func (m *Machine) Start(cmd *exec.Cmd) (wait func() Output) {
	m.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(m.t, cmd.Start())
	return func() Output {
		m.t.Helper()
		if err := cmd.Wait(); err != nil {
			_, exited := errors.AsType[*exec.ExitError](err)
			require.True(m.t, exited, "%v", err)
		}
		return Output{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
	}
}

// Succeed runs a command that must succeed.
func (m *Machine) Succeed(cmd *exec.Cmd) Output {
	m.t.Helper()
	output := m.Start(cmd)()
	require.Zero(m.t, output.Status, "%s\n%s", strings.Join(cmd.Args, " "), output)
	return output
}

// Run runs stackyard, which must succeed.
func (m *Machine) Run(args ...string) Output {
	m.t.Helper()
	return m.Succeed(m.Command(args...))
}

// Fail runs stackyard, which must fail with status 1 and without a stack trace. It returns all that was printed.
func (m *Machine) Fail(args ...string) string {
	m.t.Helper()
	output := m.Start(m.Command(args...))()
	require.Equal(m.t, 1, output.Status, "%s", output)
	require.NotContains(m.t, output.String(), "goroutine ")
	return output.String()
}

// Do runs an operation that must succeed, approved and with --json.
func (m *Machine) Do(args ...string) Report {
	m.t.Helper()
	output := m.Run(append(args, "--yes", "--json")...)
	report := Decode[Report](m.t, output)
	report.Log = output.Stderr
	return report
}

// Up deploys a source as stack dev, without a preview.
func (m *Machine) Up(source string, flags ...string) Report {
	m.t.Helper()
	return m.Do(append([]string{"up", source, "-s", "dev", "--skip-preview"}, flags...)...)
}

// FailUp is Up for a deployment that must fail.
func (m *Machine) FailUp(source string, flags ...string) string {
	m.t.Helper()
	return m.Fail(append([]string{"up", source, "-s", "dev", "--skip-preview"}, flags...)...)
}

// AddOfficialHosts puts Pulumi's CLI and its YAML and Java plugins on PATH.
func (m *Machine) AddOfficialHosts() {
	m.Env["PATH"] = Tool(m.t, "bin") + string(filepath.ListSeparator) + m.Env["PATH"]
}

// PulumiCommand returns Pulumi's own CLI, ready to start in a folder, on the backend that stackyard would use.
func (m *Machine) PulumiCommand(folder string, args ...string) *exec.Cmd {
	m.t.Helper()
	cmd := m.Program(Tool(m.t, "bin", "pulumi"), append([]string{"--non-interactive"}, args...)...)
	cmd.Dir = m.Path(folder)
	backend := cmp.Or(m.Env["PULUMI_BACKEND_URL"], "file://"+filepath.Join(m.Home, "state")+"?create_dir=true")
	cmd.Env = append(cmd.Env, "PULUMI_BACKEND_URL="+backend)
	return cmd
}

// Pulumi runs Pulumi's own CLI in a folder. It must succeed.
func (m *Machine) Pulumi(folder string, args ...string) Output {
	m.t.Helper()
	return m.Succeed(m.PulumiCommand(folder, args...))
}
