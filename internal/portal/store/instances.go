package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Instance is a template, its revisions, and one stack. It stays on record after it is destroyed.
type Instance struct {
	ID, Name, Team, Template, Target string
	// Version and Status are derived from its revisions and runs, and kept here for lists.
	Version, Status string

	// These find its stack, and never change. Backend holds no credentials.
	Backend, Organization, Project, Stack, SecretsProvider string
	Adopted                                                bool

	// SealedKey is the key that seals all of its secrets, itself sealed by the portal's key KeyID.
	KeyID                 string
	SealedKey, Passphrase []byte
	// HoldsCredentials means that its passphrase opens, or once opened, a secret that the catalog fixes.
	HoldsCredentials bool

	// The numbers of the revision that was last asked for, that was last let loose on the stack, and that last succeeded.
	Requested, Attempted, Deployed int
	// FailedRun is the last deployment or destroy, if that failed.
	FailedRun int64
	// DeadLocks name the locks that dead runners may have left.
	DeadLocks List[string]

	// DriftRun is the last check, if that found drift.
	DriftRun       int64
	DriftCheckedAt Time

	// Lifetime counts from the first deployment, which sets ExpiresAt.
	Lifetime      time.Duration
	ExpiresAt     Time
	Warned        bool
	ExpiryTriedAt Time

	CreatedBy                         string
	CreatedAt, UpdatedAt, DestroyedAt Time
	// Forgotten means that it ended with its stack left as it was.
	Forgotten bool
}

func (Instance) table() string { return "instances" }

// Holding is what an instance's stack held after its last run. Its ID is the instance's.
type Holding struct {
	ID      string
	Outputs Map[any]
	// Secrets has the outputs that SecretNames lists.
	SecretNames List[string]
	Secrets     []byte
	Resources   List[run.Resource]
	// Incomplete means that a runner has since been lost, with whatever it had to report.
	Incomplete bool
}

func (Holding) table() string { return "holdings" }

// Revision is a version with parameters. Only what its first runs pin is added later.
type Revision struct {
	ID, InstanceID     string
	Number             int
	ReleaseID, Version string
	// Parameters has no text for a secret: Secrets does.
	Parameters Map[run.Value]
	Secrets    []byte
	// SecretsSetIn has the revision that gave each secret, so that a change can be shown without the value.
	SecretsSetIn Map[int]
	// Rules and Environments serve once the template has left the catalog.
	Rules        Map[catalog.Rule]
	Environments List[string]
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
	rows, err := all[row](ctx, r, `SELECT number, release_id, version, parameters, secrets_set_in, rules, created_by, created_at, deployed_at,
		COALESCE(outputs, '{}') AS outputs, COALESCE(secret_names, '[]') AS secret_names,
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

// InstanceNamed returns the live instance of that name, or else the last one that had it.
func (r Reader) InstanceNamed(ctx context.Context, name string) (*Instance, error) {
	return first[Instance](ctx, r, `name = ? ORDER BY destroyed_at = 0 DESC, created_at DESC`, name)
}

// InstanceOfStack returns the live instance that has a stack of that name, on any backend.
func (r Reader) InstanceOfStack(ctx context.Context, project, stack string) (*Instance, error) {
	return first[Instance](ctx, r, `project = ? AND stack = ? AND destroyed_at = 0`, project, stack)
}

// Scope is whose records a query may return.
type Scope struct {
	All   bool
	Teams []string
}

func (c *conditions) within(scope Scope) {
	if !scope.All {
		clause, args := in("team", scope.Teams)
		c.add(clause, args...)
	}
}

// InstanceFilter picks instances. An empty field picks all.
type InstanceFilter struct {
	Scope                                           Scope
	Search, Team, Template, Target, Version, Status string
	Drifted, Destroyed                              bool
	// These are of the last instance of the page before.
	AfterName, AfterID string
}

func (f InstanceFilter) conditions() *conditions {
	var c conditions
	if !f.Destroyed {
		c.add("destroyed_at = 0")
	}
	c.within(f.Scope)
	c.given("team = ?", f.Team)
	c.given("template = ?", f.Template)
	c.given("target = ?", f.Target)
	c.given("version = ?", f.Version)
	c.given("status = ?", f.Status)
	c.mentions("name", f.Search)
	if f.Drifted {
		c.add("drift_run <> 0")
	}
	if f.AfterName != "" {
		c.add("name >= ? AND (name > ? OR id > ?)", f.AfterName, f.AfterName, f.AfterID)
	}
	return &c
}

// Instances returns a page of instances, by name.
func (r Reader) Instances(ctx context.Context, filter InstanceFilter, limit int) ([]Instance, error) {
	return r.instances(ctx, "*", filter, limit)
}

// InstanceRows is Instances with only the fields that a list shows, so none of them may be stored again.
func (r Reader) InstanceRows(ctx context.Context, filter InstanceFilter, limit int) ([]Instance, error) {
	return r.instances(ctx, `id, name, team, template, target, version, status, forgotten, failed_run, drift_run,
		expires_at, warned, created_by, created_at, updated_at, destroyed_at`, filter, limit)
}

func (r Reader) instances(ctx context.Context, columns string, filter InstanceFilter, limit int) ([]Instance, error) {
	c, order := filter.conditions(), "name"
	if filter.Destroyed {
		// Only these can share a name, and the index by name serves the others without a sort.
		order = "name, id"
	}
	return all[Instance](ctx, r, "SELECT "+columns+" FROM instances"+c.String()+" ORDER BY "+order+" LIMIT ?", append(c.args, limit)...)
}

// CountInstances counts what Instances would list.
func (r Reader) CountInstances(ctx context.Context, filter InstanceFilter) (int, error) {
	c := filter.conditions()
	return one[int](ctx, r, "SELECT COUNT(*) FROM instances"+c.String(), c.args...)
}

// Census counts the live instances that share a template, a version and a status.
type Census struct {
	Template, Version, Status string
	Count, Drifted, Expiring  int
}

// Census groups the live instances.
func (r Reader) Census(ctx context.Context, scope Scope) ([]Census, error) {
	c := InstanceFilter{Scope: scope}.conditions()
	return all[Census](ctx, r, `SELECT template, version, status, COUNT(*) AS count,
		COUNT(*) FILTER (WHERE drift_run <> 0) AS drifted, COUNT(*) FILTER (WHERE warned) AS expiring
		FROM instances`+c.String()+` GROUP BY template, version, status ORDER BY template, version, status`, c.args...)
}

// Place counts the live instances that share a team and a target.
type Place struct {
	Team, Target string
	Count        int
}

// Places groups the live instances.
func (r Reader) Places(ctx context.Context) ([]Place, error) {
	return all[Place](ctx, r, `SELECT team, target, COUNT(*) AS count FROM instances WHERE destroyed_at = 0 GROUP BY team, target ORDER BY team, target`)
}

// DueForDriftCheck returns instances of that status that were last checked before a time, the longest ago first.
func (r Reader) DueForDriftCheck(ctx context.Context, target, status string, before Time, limit int) ([]Instance, error) {
	return all[Instance](ctx, r, `SELECT * FROM instances WHERE destroyed_at = 0 AND target = ? AND drift_checked_at < ? AND status || '' = ?
		ORDER BY drift_checked_at LIMIT ?`, target, before, status, limit)
}

// DueForExpiry returns instances that must be warned, as they expire before warnUntil, or that were warned
// and have expired, unless their destroy was tried since triedBefore.
func (r Reader) DueForExpiry(ctx context.Context, target string, warnUntil, triedBefore Time, limit int) ([]Instance, error) {
	return all[Instance](ctx, r, `SELECT * FROM instances WHERE destroyed_at = 0 AND target = ? AND expires_at > 0 AND expires_at <= ?
		AND (NOT warned OR (expires_at <= ? AND expiry_tried_at < ?)) LIMIT ?`, target, warnUntil, r.Now(), triedBefore, limit)
}

// KeyIDs names the keys that instances are sealed with.
func (r Reader) KeyIDs(ctx context.Context) ([]string, error) {
	return all[string](ctx, r, `SELECT DISTINCT key_id FROM instances`)
}

// SealedWithOtherKey returns instances, live or not, that are sealed with another key.
func (r Reader) SealedWithOtherKey(ctx context.Context, keyID string, limit int) ([]Instance, error) {
	return all[Instance](ctx, r, `SELECT * FROM instances WHERE key_id <> ? LIMIT ?`, keyID, limit)
}
