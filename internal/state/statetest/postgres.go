package statetest

import (
	"fmt"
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
		Fill: func(pattern string, first, count int) {
			server.Query("postgres", fmt.Sprintf(`INSERT INTO stacks (key, data) SELECT replace('%s', '%%d', n::text), '{"data": "e30="}'
				FROM generate_series(%d, %d) AS n; ANALYZE stacks`, pattern, first, first+count-1))
		},
	}
}
