package statetest

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// PostgresPassword has characters that a URL must escape.
const PostgresPassword = "pg-p@ss/w0rd"

// nobody runs the server for root, whom PostgreSQL refuses.
const nobody = 65534

// Postgres starts a real PostgreSQL server.
func Postgres(t testing.TB) Service {
	t.Helper()
	// The test's own temporary folder is closed to other users.
	dir, err := os.MkdirTemp("", "postgres")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	// For root this is a link, to a folder that other users can reach.
	prefix, err := filepath.EvalSymlinks(testkit.Tool(t, "postgres"))
	require.NoError(t, err)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), filepath.Join(prefix, "bin", name), args...)
		cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C", "TZ=GMT"}
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(dir, nobody, nobody))
	}
	passwordFile := filepath.Join(dir, "password")
	require.NoError(t, os.WriteFile(passwordFile, []byte(PostgresPassword), 0o644))
	require.NoError(t, os.Chmod(passwordFile, 0o644))
	initialize := command("initdb", "-D", "data", "--no-sync", "--encoding=UTF8", "--auth=scram-sha-256", "--username=tester", "--pwfile=password")
	output, err := initialize.CombinedOutput()
	require.NoError(t, err, "%s", output)

	port := testkit.FreePort(t)
	server := command("postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", "")
	// An immediate shutdown, unlike a kill, frees the shared memory.
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGQUIT) }
	startServer(t, server, func() bool { return command("pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "tester").Run() == nil })
	location := url.URL{
		Scheme: "postgres", User: url.UserPassword("tester", PostgresPassword),
		Host: "127.0.0.1:" + port, Path: "/postgres", RawQuery: "sslmode=disable&table=stacks",
	}
	return Service{URL: location.String(), Keys: func() []string {
		query := command("psql", "-h", "127.0.0.1", "-p", port, "-U", "tester", "-Atc", "SELECT key FROM stacks", "postgres")
		query.Env = append(query.Env, "PGPASSWORD="+PostgresPassword)
		keys, err := query.CombinedOutput()
		require.NoError(t, err, "%s", keys)
		return strings.Fields(string(keys))
	}}
}
