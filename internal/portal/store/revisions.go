package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// StackContents is what an instance's stack held after its last run. Its ID is the instance's.
type StackContents struct {
	ID      string
	Outputs Map[any]
	// Secrets has the values of the outputs in SecretNames, sealed.
	SecretNames List[string]
	Secrets     []byte
	// LastGood has the sealed outputs of the last successful deployment, if a later run has left different ones.
	// Links use these.
	LastGood  []byte
	Resources List[run.Resource]
	Details   Map[run.ResourceDetail]
	// PendingCreates and Journals wait for a repair.
	PendingCreates List[run.PendingCreate]
	Journals       List[run.Journal]
	// Absorbed is the drift that refreshes have written into the state since the last deployment.
	Absorbed List[run.Step]
	// Incomplete means that a runner has since died without reporting, so the stack may hold more.
	Incomplete bool
}

func (StackContents) table() string { return "holdings" }

// StackContentsOf returns empty contents for an instance that no runner has reported on.
func (r Reader) StackContentsOf(ctx context.Context, instanceID string) (*StackContents, error) {
	contents, err := Get[StackContents](ctx, r, instanceID)
	if errors.Is(err, ErrNotFound) {
		return &StackContents{ID: instanceID}, nil
	}
	return contents, err
}

// Revision is one numbered set of an instance's version and values. Those never change, though its first runs add pins.
type Revision struct {
	ID, InstanceID     string
	Number             int
	ReleaseID, Version string
	// Base is the revision that this one was built on.
	// Edited and SetsVersion record what its authors changed, so that the same change can be applied to another base.
	Base        int
	Edited      List[string]
	SetsVersion bool
	// Imports are as in run.Options.
	Imports Map[string]
	// Parameters has no text for secrets. Secrets has those, sealed.
	Parameters Map[run.Value]
	Secrets    []byte
	// SecretsSetIn has the revision that gave each secret, so that a change can be shown without the value.
	SecretsSetIn Map[int]
	// Links are keyed by parameter. Linked has the values that they gave, sealed.
	Links  Map[LinkedOutput]
	Linked []byte
	// Rules, Environments and Include are copied from the catalog, for use if the template leaves it.
	Rules                 Map[catalog.Rule]
	Environments, Include List[string]
	// Programs and Dependencies are the pins, as in run.Spec. Trees are the keys of the template's and the sub-programs' files.
	Programs     Map[string]
	Trees        List[string]
	Dependencies []byte
	// AuthorIDs are the people who wrote any part of the revision that has not been deployed before. They may not approve it.
	AuthorIDs List[string]
	// Draft means that the revision has only been previewed: no run of it was confirmed.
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

// Overview is what an instance's page shows of its revisions and its stack.
// Its records are only partly filled, so they must not be stored.
type Overview struct {
	// Deployed is the same as Requested until a revision has succeeded.
	Requested, Deployed Revision
	Contents            StackContents
}

// Overview reads an instance's overview in one query. It leaves out all sealed columns.
func (r Reader) Overview(ctx context.Context, instance *Instance) (Overview, error) {
	type row struct {
		Revision
		StackContents
	}
	rows, err := all[row](ctx, r, `SELECT number, release_id, version, parameters, secrets_set_in, links, rules, created_by, created_at, deployed_at,
		COALESCE(outputs, '{}') AS outputs, COALESCE(secret_names, '[]') AS secret_names,
		COALESCE(pending_creates, '[]') AS pending_creates, COALESCE(journals, '[]') AS journals,
		COALESCE(resources, '[]') AS resources, COALESCE(incomplete, FALSE) AS incomplete
		FROM revisions LEFT JOIN holdings ON holdings.id = instance_id WHERE revisions.id IN (?, ?)`,
		RevisionID(instance.ID, instance.Requested), RevisionID(instance.ID, instance.Deployed))
	if err != nil || len(rows) == 0 {
		return Overview{}, cmp.Or(err, ErrNotFound)
	}
	requested, deployed := rows[0], rows[len(rows)-1]
	if requested.Number != instance.Requested {
		requested, deployed = deployed, requested
	}
	return Overview{requested.Revision, deployed.Revision, deployed.StackContents}, nil
}

// LastRevisionNumber returns 0 for an instance with no revisions.
func (r Reader) LastRevisionNumber(ctx context.Context, instanceID string) (int, error) {
	return one[int](ctx, r, `SELECT COALESCE(MAX(number), 0) FROM revisions WHERE instance_id = ?`, instanceID)
}
