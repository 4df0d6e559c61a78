package testkit

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
)

// AdminToken is the first administrator's, on every Portal.
const AdminToken = "test-admin-token-0123456789"

// Portal is a running `stackyard serve`.
type Portal struct {
	URL string
	// Link signs in once. It is empty with single sign-on.
	Link string
	// Log is all that it has printed, since its first start.
	Log *Screen

	m     *Machine
	flags []string
	cmd   *exec.Cmd
}

var announced = regexp.MustCompile(`Stackyard is serving(?:\. .*\s+| at )((http://[^/\s]+)\S*)\n`)

// Serve starts a portal on a free port, and points the machine's commands at it as its administrator.
// The portal's runners get PROBE_LOG and PROBE_CLOUD, and may write in PROBE_DIR. It is killed when the test ends.
func (m *Machine) Serve(flags ...string) *Portal {
	m.t.Helper()
	m.Env["STACKYARD_ADMIN_TOKEN"], m.Env["STACKYARD_TOKEN"] = AdminToken, AdminToken
	p := &Portal{Log: NewScreen(m.t), m: m, flags: flags}
	p.start(FreeAddress(m.t))
	m.Env["STACKYARD_URL"] = p.URL
	m.t.Cleanup(func() {
		p.Kill()
		if m.t.Failed() {
			m.t.Logf("the portal's log:\n%s", p.Log)
		}
	})
	return p
}

func (p *Portal) start(address string) {
	p.m.t.Helper()
	before := len(p.Log.String())
	p.cmd = p.m.Command(slices.Concat([]string{"serve", "--listen", address, "--pass-env", "PROBE_DIR,PROBE_LOG,PROBE_CLOUD,GORACE"}, p.flags)...)
	p.cmd.Stdout, p.cmd.Stderr = p.Log, p.Log
	require.NoError(p.m.t, p.cmd.Start())
	p.Log.Await("Stackyard is serving")
	match := announced.FindStringSubmatch(p.Log.String()[before:])
	require.NotNil(p.m.t, match, "%s", p.Log)
	if p.URL, p.Link = match[2], ""; match[1] != match[2] {
		p.Link = match[1]
	}
}

// PID is the server's process ID.
func (p *Portal) PID() int { return p.cmd.Process.Pid }

// Signal sends the server a signal.
func (p *Portal) Signal(signal os.Signal) {
	p.m.t.Helper()
	require.NoError(p.m.t, p.cmd.Process.Signal(signal))
}

// Kill ends the server as `kill -9` does. Its runners go on.
func (p *Portal) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// Stop asks the server to end, and requires that it does so cleanly.
func (p *Portal) Stop() {
	p.m.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Wait()
}

// Wait requires that the server ends cleanly.
func (p *Portal) Wait() {
	p.m.t.Helper()
	require.NoError(p.m.t, p.cmd.Wait())
}

// Restart kills the server if need be, and starts it at the same address, with the machine's present environment.
func (p *Portal) Restart() {
	p.m.t.Helper()
	p.Kill()
	p.start(strings.TrimPrefix(p.URL, "http://"))
}
