package runner_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/executortest"
	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func gated(gate *testkit.Gate) testkit.Files {
	return program(`resources:
	first: {type: probe:index:Thing, properties: {gate: "` + gate.URL + `"}}
	second: {type: probe:index:Thing, properties: {value: "${first.late}"}}`)
}

// scripted has a shell script print the program. The runner starts it as it would any program.
func scripted(script string) testkit.Files {
	return testkit.Files{"Pulumi.yaml": "name: app\nruntime: {name: yaml, options: {compiler: sh make.sh}}\n", "make.sh": script}
}

// processes finds the last runner's supervisor, and the runner itself.
func (s *server) processes() (supervisor, runner int) {
	supervisor, err := strconv.Atoi(testkit.Read(s.t, s.folder(), "session"))
	require.NoError(s.t, err)
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), "\x00runner\x00--folder\x00"+s.folder()+"\x00") {
			runner, _ = strconv.Atoi(filepath.Base(filepath.Dir(path)))
		}
	}
	require.NotZero(s.t, runner)
	return supervisor, runner
}

// stuck starts a runner whose program never ends, and gives the number of that program.
func stuck(t *testing.T, config ...string) (s *server, handle string, child int) {
	s = newServer(t, scripted("echo $$ > ../child.new; mv ../child.new ../child; exec sleep 600"))
	spec := s.spec(run.Up, config...)
	handle = s.launch(executor.Launch{Spec: spec})
	require.Eventually(t, func() bool { _, err := os.Stat(s.Path("child")); return err == nil }, patience, tick)
	child, err := strconv.Atoi(strings.TrimSpace(testkit.Read(t, s.Path("child"))))
	require.NoError(t, err)
	require.True(t, lives(child))
	return s, handle, child
}

func lives(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestProcessesKeepTheContract(t *testing.T) {
	t.Parallel()
	executortest.Run(t, func(t *testing.T) executortest.Rig {
		s, gate := newServer(t, nil), testkit.NewGate(t)
		s.started = 1
		return executortest.Rig{
			Server: func() executor.Runners { return s.runners },
			Launch: func(program testkit.Files) executor.Launch {
				s.Write("app", program)
				return executor.Launch{Spec: run.Spec{Source: &run.Source{Ref: s.Path("app")}, Backend: s.backend}, Env: s.Env}
			},
			Gate: gate.URL, Await: gate.Await, Open: gate.Open,
			Kill: func(string) {
				_, runner := s.processes()
				require.NoError(t, syscall.Kill(runner, syscall.SIGKILL))
			},
		}
	})
}

func TestARunnerDoesWithoutItsSupervisor(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	s := newServer(t, gated(gate))
	handle := s.launch(executor.Launch{Spec: s.spec(run.Up)})
	gate.Await()
	supervisor, _ := s.processes()
	require.NoError(t, syscall.Kill(supervisor, syscall.SIGKILL))
	gate.Open()
	// The handle says where the runner is, whatever the server's own folder.
	s.runners = process.Runners{Dir: t.TempDir()}
	got := s.follow(handle)
	require.Nil(t, got.Failure)
	assert.True(t, got.outcome.Reported && got.outcome.Dead)

	require.NoError(t, s.runners.Remove(t.Context(), handle))
	assert.NoDirExists(t, s.folder())
}

func TestACancelledRunLeavesNothingPending(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	s := newServer(t, gated(gate))
	handle := s.launch(executor.Launch{Spec: s.spec(run.Up)})
	gate.Await()
	require.NoError(t, s.runners.Cancel(t.Context(), handle))
	require.Eventually(t, func() bool { return strings.Contains(testkit.Read(t, s.folder(), "output"), "Cancelling") }, patience, tick)
	gate.Open()
	s.follow(handle).requireFailure(t, run.Running, "the run was cancelled")
	assert.Equal(t, []string{"create first"}, s.ProbeLog())
	assert.Empty(t, s.State("app/dev").PendingOperations)
}

func TestAnOrderOfAnotherVersionIsRefused(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	m.Write(".", testkit.Files{"order.json": `{"spec": {"operation": "up", "aLaterGuard": true}}`})
	assert.Contains(t, m.Fail("runner", "order.json"), "must be the same version")
}

func TestACrashLeaksNoSecretAndLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	s, handle, child := stuck(t, "password:=first line of it\nsecond line of it")
	supervisor, runner := s.processes()
	for _, pid := range []int{supervisor, runner} {
		assert.NotContains(t, testkit.Read(t, fmt.Sprintf("/proc/%d/cmdline", pid)), "line of it")
	}
	stderr, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", runner), os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = stderr.WriteString("panic: first line of it\nsecond line of it, and " + passphrase + "\n")
	require.NoError(t, err)
	require.NoError(t, stderr.Close())
	require.NoError(t, syscall.Kill(runner, syscall.SIGKILL))

	got := s.follow(handle)
	got.requireFailure(t, run.Running, "the runner was killed (signal 9) before it gave a result", "panic: [secret]\n[secret], and [secret]")
	assert.True(t, got.outcome.Dead)
	assert.False(t, got.outcome.Reported || lives(child))
	s.RequireNowhere("line of it", s.folder())
}

func TestAFollowerEndsTheOrphansOfARunnerKilledWithItsSupervisor(t *testing.T) {
	t.Parallel()
	s, handle, child := stuck(t)
	supervisor, _ := s.processes()
	require.NoError(t, syscall.Kill(-supervisor, syscall.SIGKILL))
	got := s.follow(handle)
	got.requireFailure(t, run.Running, "the runner was killed")
	assert.True(t, got.outcome.Dead)
	assert.False(t, lives(child))

	s.Write("app", program(""))
	assert.Contains(t, s.do(s.spec(run.Up)).log(), "Released the lock")
}

func TestRemoveEndsARunnerAndItsProgram(t *testing.T) {
	t.Parallel()
	s, handle, child := stuck(t)
	_, runner := s.processes()
	require.NoError(t, s.runners.Remove(t.Context(), handle))
	assert.False(t, lives(child) || lives(runner))
	assert.NoDirExists(t, s.folder())
}

func TestARunnerWhoseFolderIsGoneIsDeadOnlyOnceItIs(t *testing.T) {
	t.Parallel()
	s, handle, child := stuck(t)
	supervisor, runner := s.processes()
	require.NoError(t, os.RemoveAll(s.folder()))
	got := s.follow(handle)
	got.requireFailure(t, run.Running, "is gone", "may still be at work")
	assert.False(t, got.outcome.Dead)

	require.NoError(t, syscall.Kill(runner, syscall.SIGKILL))
	require.Eventually(t, func() bool { return !lives(supervisor) }, patience, tick)
	assert.True(t, s.follow(handle).outcome.Dead)
	assert.False(t, lives(child))
}

func TestAReusedNumberIsNotTakenForTheRunner(t *testing.T) {
	t.Parallel()
	s := newServer(t, nil)
	stranger := exec.CommandContext(t.Context(), "sleep", "600")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, stranger.Start())
	t.Cleanup(func() { _ = stranger.Wait() })
	handle := s.newHandle()
	s.Write("runners/run-1", testkit.Files{"alive": "", "output": "", "session": strconv.Itoa(stranger.Process.Pid)})

	assert.True(t, s.follow(handle).outcome.Dead)
	require.NoError(t, s.runners.Remove(t.Context(), handle))
	assert.True(t, lives(stranger.Process.Pid))
}

func TestARunnerThatNeverStartedNeverWill(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(""))
	handle := s.newHandle()
	require.NoError(t, s.runners.Cancel(t.Context(), handle))
	got := s.follow(handle)
	got.requireFailure(t, run.Running, "never started")
	assert.True(t, got.outcome.Dead)
	launch := executor.Launch{Spec: s.spec(run.Up), Key: s.key, Env: s.Env}
	require.ErrorIs(t, s.runners.Start(t.Context(), handle, launch), os.ErrExist)

	s.key = []byte("too short")
	handle = s.launch(executor.Launch{Spec: s.spec(run.Up)})
	s.key = run.NewKey()
	s.follow(handle).requireFailure(t, run.Setup, "never started", "the run's key")
}

func TestARunnerElsewhereIsNotDead(t *testing.T) {
	t.Parallel()
	s := newServer(t, nil)
	for handle, words := range map[string]string{"process:other-host:" + s.Path("runners", "a"): "other-host", "job:team/a": "not a child process"} {
		got := s.follow(handle)
		got.requireFailure(t, run.Running, words)
		assert.False(t, got.outcome.Dead)
		assert.ErrorContains(t, s.runners.Cancel(t.Context(), handle), words)
	}
}

func TestARunnerInheritsOnlyWhatIsAllowed(t *testing.T) {
	s := newServer(t, scripted("env > ../env; echo 'resources: {}'"))
	withheld := []string{
		"AWS_SECRET_ACCESS_KEY", "AWS_PROFILE", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "KUBERNETES_SERVICE_HOST", "PULUMI_ACCESS_TOKEN",
		"PULUMI_CONFIG_PASSPHRASE_FILE", "PULUMI_BACKEND_URL", "STACKYARD_KEY", "STACKYARD_ADMIN_TOKEN", "STACKYARD_DATABASE_URL",
		"STACKYARD_GIT_TOKENS", "npm_config__authToken", "UV_INDEX_CORP_PASSWORD", "PROBE_LOG",
	}
	for _, name := range withheld {
		t.Setenv(name, "withheld")
	}
	delete(s.Env, "PROBE_LOG")
	delete(s.Env, "PROBE_CLOUD")
	delete(s.Env, "PROBE_DIR")
	machine := s.Env
	for name, value := range machine {
		t.Setenv(name, value)
	}
	t.Setenv("PASSED", "by name")
	t.Setenv("STACKYARD_HOME", s.Path("the-server's"))
	s.runners.Pass, s.Env = []string{"PASSED", "GORACE"}, map[string]string{"PULUMI_CONFIG_PASSPHRASE": passphrase, "GIVEN": "by launch"}
	s.do(s.spec(run.Preview))

	seen := strings.Split(testkit.Read(t, s.Path("env")), "\n")
	assert.NotContains(t, strings.Join(seen, "\n"), "withheld")
	assert.Subset(t, seen, []string{"PASSED=by name", "GIVEN=by launch", "STACKYARD_HOME=" + s.Home})
	for name, value := range machine {
		assert.Contains(t, seen, name+"="+value)
	}
}
