package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Holding is what an instance's stack held after its last run. Its ID is the instance's.
type Holding struct {
	ID      string
	Outputs Map[any]
	// Secrets has the outputs that SecretNames lists.
	SecretNames List[string]
	Secrets     []byte
	// LastGood has the outputs of the last deployment that succeeded, if a failed one has left others. Links take these.
	LastGood  []byte
	Resources List[run.Resource]
	Details   Map[run.ResourceDetail]
	// PendingCreates and Journals wait for a repair.
	PendingCreates List[run.PendingCreate]
	Journals       List[run.Journal]
	// Absorbed is the drift that refreshes have taken into the state since the last deployment.
	Absorbed List[run.Step]
	// Incomplete means that a runner has since been lost, with whatever it had to report.
	Incomplete bool
}

func (Holding) table() string { return "holdings" }

// HoldingOf is empty for an instance that no runner has reported on.
func (r Reader) HoldingOf(ctx context.Context, instanceID string) (*Holding, error) {
	holding, err := Get[Holding](ctx, r, instanceID)
	if errors.Is(err, ErrNotFound) {
		return &Holding{ID: instanceID}, nil
	}
	return holding, err
}

// Revision is a version with parameters. Only what its first runs pin is added later.
type Revision struct {
	ID, InstanceID     string
	Number             int
	ReleaseID, Version string
	// Base is the revision that it was laid over. Edited and SetsVersion are what its authors asked for, which can be laid over another.
	Base        int
	Edited      List[string]
	SetsVersion bool
	// Imports are as in run.Options.
	Imports Map[string]
	// Parameters has no text for a secret: Secrets does.
	Parameters Map[run.Value]
	Secrets    []byte
	// SecretsSetIn has the revision that gave each secret, so that a change can be shown without the value.
	SecretsSetIn Map[int]
	// Links are by parameter. Linked has the outputs that they gave.
	Links  Map[Source]
	Linked []byte
	// Rules, Environments and Include serve once the template has left the catalog.
	Rules                 Map[catalog.Rule]
	Environments, Include List[string]
	// Programs and Dependencies are as in run.Spec. Trees hold the template and those programs.
	Programs     Map[string]
	Trees        List[string]
	Dependencies []byte
	// AuthorIDs are all who made a part of it that no one has yet approved.
	AuthorIDs List[string]
	// Draft means that it has only been previewed, and not asked for.
	Draft                 bool
	CreatedBy             string
	CreatedAt, DeployedAt Time
}

func (Revision) table() string { return "revisions" }

// RevisionID is the ID of an instance's revision.
func RevisionID(instanceID string, number int) string {
	return fmt.Sprintf("%s/%d", instanceID, number)
}

// Revision returns one revision of an instance.
func (r Reader) Revision(ctx context.Context, instanceID string, number int) (*Revision, error) {
	return Get[Revision](ctx, r, RevisionID(instanceID, number))
}

// Revisions returns an instance's newest revisions that are not drafts.
func (r Reader) Revisions(ctx context.Context, instanceID string, limit int) ([]Revision, error) {
	return all[Revision](ctx, r, `SELECT * FROM revisions WHERE instance_id = ? AND NOT draft ORDER BY number DESC LIMIT ?`, instanceID, limit)
}

// Standing is what an instance's page shows of its revisions and its stack. None of it may be stored again.
type Standing struct {
	// Deployed is Requested until a revision has succeeded.
	Requested, Deployed Revision
	Holding             Holding
}

// Standing takes one round trip, and leaves out all that is sealed.
func (r Reader) Standing(ctx context.Context, instance *Instance) (Standing, error) {
	type row struct {
		Revision
		Holding
	}
	rows, err := all[row](ctx, r, `SELECT number, release_id, version, parameters, secrets_set_in, links, rules, created_by, created_at, deployed_at,
		COALESCE(outputs, '{}') AS outputs, COALESCE(secret_names, '[]') AS secret_names,
		COALESCE(pending_creates, '[]') AS pending_creates, COALESCE(journals, '[]') AS journals,
		COALESCE(resources, '[]') AS resources, COALESCE(incomplete, FALSE) AS incomplete
		FROM revisions LEFT JOIN holdings ON holdings.id = instance_id WHERE revisions.id IN (?, ?)`,
		RevisionID(instance.ID, instance.Requested), RevisionID(instance.ID, instance.Deployed))
	if err != nil || len(rows) == 0 {
		return Standing{}, cmp.Or(err, ErrNotFound)
	}
	requested, deployed := rows[0], rows[len(rows)-1]
	if requested.Number != instance.Requested {
		requested, deployed = deployed, requested
	}
	return Standing{requested.Revision, deployed.Revision, deployed.Holding}, nil
}

// LastRevisionNumber is 0 for an instance with none.
func (r Reader) LastRevisionNumber(ctx context.Context, instanceID string) (int, error) {
	return one[int](ctx, r, `SELECT COALESCE(MAX(number), 0) FROM revisions WHERE instance_id = ?`, instanceID)
}
