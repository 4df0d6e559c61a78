// Package portal_test checks the portal's rules through a real server, on both of its databases.
package portal_test

import (
	"testing"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// newDatabase gives an empty database's URL, or "" for the default.
type newDatabase func() string

func sqlite() string { return "" }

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
	"Versions":                  versions,
	"Deprecation":               deprecation,
	"ARejectedRevision":         aRejectedRevision,
	"FailureAndRetry":           failureAndRetry,
	"ACreatorsFirstFailure":     aCreatorsFirstFailure,
	"ASecondCancelEndsAHungRun": aSecondCancelEndsAHungRun,
	"Drafts":                    drafts,
	"SpentRunners":              spentRunners,
	"RepositoriesGone":          repositoriesGone,
	"Secrets":                   secrets,
	"ConcurrentRequests":        concurrentRequests,
	"KilledServer":              killedServer,
	"GracefulShutdown":          gracefulShutdown,
	"Approvals":                 approvals,
	"ApprovalBindsAPlan":        approvalBindsAPlan,
	"QuotasAndTransfers":        quotasAndTransfers,
	"TokensAndAudit":            tokensAndAudit,
	"PeopleOfTheEarlierRelease": peopleOfTheEarlierRelease,
	"SearchingAnOldAuditLog":    searchingAnOldAuditLog,
	"LinksOutlastAKill":         linksOutlastAKill,
	"Lifetimes":                 lifetimes,
	"Drift":                     drift,
	"RolloutVerdicts":           rolloutVerdicts,
	"AnEarlierDatabase":         anEarlierDatabase,
	"BackupAndRekeying":         backupAndRekeying,
}

func TestOnSQLite(t *testing.T) {
	t.Parallel()
	suite.run(t, sqlite)
}

func TestOnPostgreSQL(t *testing.T) {
	t.Parallel()
	database := testkit.StartPostgres(t).NewDatabase
	suite.run(t, database)
	scenarios{"Replicas": replicas, "MovingFromSQLite": movingFromSQLite}.run(t, database)
}
