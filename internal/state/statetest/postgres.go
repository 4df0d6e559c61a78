package statetest

import (
	"testing"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// Postgres starts a real PostgreSQL server.
func Postgres(t testing.TB) Service {
	t.Helper()
	server := testkit.StartPostgres(t)
	return Service{
		URL:  server.URL("postgres") + "&table=stacks",
		Keys: func() []string { return server.Query("postgres", "SELECT key FROM stacks") },
	}
}
