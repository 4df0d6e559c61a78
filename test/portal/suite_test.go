// Package portal_test checks the portal's rules through a real server, on both of its databases.
package portal_test

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/state/statetest"
)

// newDatabase gives an empty database's URL, or "" for the default.
type newDatabase func(testing.TB) string

func sqlite(testing.TB) string { return "" }

func startPostgres(t testing.TB) newDatabase {
	server, err := url.Parse(statetest.Postgres(t).URL)
	require.NoError(t, err)
	server.RawQuery = "sslmode=disable"
	return func(t testing.TB) string {
		db, err := sql.Open("pgx", server.String())
		require.NoError(t, err)
		defer func() { _ = db.Close() }()
		own := *server
		own.Path = "/portal_" + strings.ToLower(rand.Text())
		_, err = db.ExecContext(t.Context(), "CREATE DATABASE "+own.Path[1:])
		require.NoError(t, err)
		return own.String()
	}
}

type scenarios map[string]func(*testing.T, newDatabase)

func (s scenarios) run(t *testing.T, database newDatabase) {
	for name, scenario := range s {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, database)
		})
	}
}

var suite = scenarios{
	"Versions":              versions,
	"Deprecation":           deprecation,
	"ARejectedRevision":     aRejectedRevision,
	"FailureAndRetry":       failureAndRetry,
	"ACreatorsFirstFailure": aCreatorsFirstFailure,
	"Drafts":                drafts,
	"SpentRunners":          spentRunners,
	"RepositoriesGone":      repositoriesGone,
	"Secrets":               secrets,
	"ConcurrentRequests":    concurrentRequests,
	"KilledServer":          killedServer,
	"GracefulShutdown":      gracefulShutdown,
	"Approvals":             approvals,
	"ApprovalBindsAPlan":    approvalBindsAPlan,
	"QuotasAndTransfers":    quotasAndTransfers,
	"TokensAndAudit":        tokensAndAudit,
	"Lifetimes":             lifetimes,
	"Drift":                 drift,
	"RolloutVerdicts":       rolloutVerdicts,
	"BackupAndRekeying":     backupAndRekeying,
}

func TestOnSQLite(t *testing.T) {
	t.Parallel()
	suite.run(t, sqlite)
}

func TestOnPostgreSQL(t *testing.T) {
	t.Parallel()
	database := startPostgres(t)
	suite.run(t, database)
	scenarios{"Replicas": replicas, "MovingFromSQLite": movingFromSQLite}.run(t, database)
}
