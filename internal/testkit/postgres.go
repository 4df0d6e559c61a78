package testkit

import (
	"crypto/rand"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The superuser of every Postgres. The password has characters that a URL must escape.
const (
	PostgresUser     = "tester"
	PostgresPassword = "pg-p@ss/w0rd"
)

// Postgres is a real PostgreSQL server on loopback.
type Postgres struct {
	Port string
	// Bin has its programs, such as psql.
	Bin string
	t   testing.TB
}

// StartPostgres runs a server until the test ends. It runs as nobody for root, whom PostgreSQL refuses.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	// The test's own temporary folder is closed to other users.
	dir, err := os.MkdirTemp("", "postgres")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	// For root this is a link, to a folder that other users can reach.
	prefix, err := filepath.EvalSymlinks(Tool(t, "postgres"))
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
	initialize := command("initdb", "-D", "data", "--no-sync", "--encoding=UTF8", "--auth=scram-sha-256", "--username="+PostgresUser, "--pwfile=password")
	output, err := initialize.CombinedOutput()
	require.NoError(t, err, "%s", output)

	port := FreePort(t)
	server := command("postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", "")
	// An immediate shutdown, unlike a kill, frees the shared memory.
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGQUIT) }
	StartServer(t, server, func() bool {
		return command("pg_isready", "-h", "127.0.0.1", "-p", port, "-U", PostgresUser).Run() == nil
	})
	return &Postgres{Port: port, Bin: filepath.Join(prefix, "bin"), t: t}
}

// URL is that of a database, for the superuser.
func (p *Postgres) URL(database string) string {
	location := url.URL{
		Scheme: "postgres", User: url.UserPassword(PostgresUser, PostgresPassword),
		Host: "127.0.0.1:" + p.Port, Path: "/" + database, RawQuery: "sslmode=disable",
	}
	return location.String()
}

// Query runs SQL in a database as the superuser, and gives a line for each row.
func (p *Postgres) Query(database, sql string) []string {
	p.t.Helper()
	query := exec.Command(filepath.Join(p.Bin, "psql"), "--no-psqlrc", "-qAtc", sql, p.URL(database))
	query.Env = []string{"LC_ALL=C"}
	rows, err := query.CombinedOutput()
	require.NoError(p.t, err, "%s", rows)
	return strings.FieldsFunc(string(rows), func(r rune) bool { return r == '\n' })
}

// NewDatabase makes an empty database, and gives its URL.
func (p *Postgres) NewDatabase() string {
	p.t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	p.Query("postgres", "CREATE DATABASE "+name)
	return p.URL(name)
}
