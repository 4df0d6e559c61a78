package store

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// InstanceRow is what a list shows of an instance. It is no Record, so a part cannot be stored for the whole.
type InstanceRow struct {
	ID, Name, Team, Template, Target string
	// Version and Status are derived from its revisions and runs, and kept here for lists.
	Version string
	Status  model.InstanceStatus
	// Attempted is the revision that was last let loose on the stack.
	Attempted int

	// FailedRun is the last deployment or destroy, if that failed. UnfinishedRun is the last that changed resources, if that did not finish.
	FailedRun, UnfinishedRun int64
	// NeedsRepair means that its Holding has something undecided.
	NeedsRepair bool
	// DriftRun is the last run to read its resources, if that found drift. FailedCheck is the last check, if that failed.
	DriftRun, FailedCheck int64
	// ChangedSettings are the parameters and variables that the catalog has changed since DeployedRun.
	ChangedSettings List[string]
	// Outdated are the linked parameters whose outputs are no longer as they were deployed.
	Outdated List[string]
	// Protection is empty to do as its target says.
	Protection Protection

	ExpiresAt Time
	Warned    bool

	CreatedBy                         string
	CreatedAt, UpdatedAt, DestroyedAt Time
	// Forgotten means that it ended with its stack left as it was.
	Forgotten bool
}

// Protection is what someone has chosen for one instance.
type Protection string

// The choices.
const (
	Protected   Protection = "on"
	Unprotected Protection = "off"
)

// Instance is a template, its revisions, and one stack. It stays on record after it is destroyed.
type Instance struct {
	InstanceRow

	// These find its stack, and never change. Backend holds no credentials.
	Backend, Organization, Project, Stack, SecretsProvider string
	Adopted                                                bool

	// SealedKey is the key that seals all of its secrets, itself sealed by the portal's key KeyID.
	KeyID                 string
	SealedKey, Passphrase []byte
	// HoldsCredentials means that its passphrase opens, or once opened, a secret that the catalog fixes.
	HoldsCredentials bool

	// Deployed is the revision that last succeeded, in DeployedRun.
	Deployed    int
	DeployedRun int64
	// Requested is derived: a draft's last revision, or that of an open or a failed run, or else Deployed.
	Requested int
	// DeadLocks name the locks that dead runners may have left.
	DeadLocks List[string]

	// SharedWith are the other teams that may link to it.
	SharedWith List[string]
	// Uses is derived: its rows in the table of links.
	Uses List[Link]
	// CauseRun is the change upstream that it is yet to follow, and FollowRun the one attempt to.
	CauseRun, FollowRun int64

	DriftCheckedAt Time
	// Lifetime counts from the first deployment, which sets ExpiresAt.
	Lifetime      time.Duration
	ExpiryTriedAt Time
}

func (Instance) table() string { return "instances" }

// InstanceNamed returns the live instance of that name, or else the last one that had it.
func (r Reader) InstanceNamed(ctx context.Context, name string) (*Instance, error) {
	return first[Instance](ctx, r, `name = ? ORDER BY destroyed_at = 0 DESC, created_at DESC`, name)
}

// InstancesOfStack returns the live instances that have a stack of that name, on any backend.
func (r Reader) InstancesOfStack(ctx context.Context, project, stack string) ([]Instance, error) {
	return all[Instance](ctx, r, `SELECT * FROM instances WHERE project = ? AND stack = ? AND destroyed_at = 0`, project, stack)
}

// Holder is an instance's name with its resources.
type Holder struct {
	Name      string
	Resources List[run.Resource]
}

// Holders returns the live instances of a target whose resources mention an ID.
func (r Reader) Holders(ctx context.Context, target, id string) ([]Holder, error) {
	quoted, err := json.Marshal(id)
	if err != nil {
		return nil, err
	}
	c := InstanceFilter{Scope: Scope{All: true}, Target: target}.conditions()
	c.mentions("resources", string(quoted))
	return all[Holder](ctx, r, "SELECT name, resources FROM instances JOIN holdings USING (id)"+c.String(), c.args...)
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
	Scope                                   Scope
	Search, Team, Template, Target, Version string
	Status                                  model.InstanceStatus
	Needs                                   model.Attention
	Drifted, Destroyed                      bool
	// These are of the last instance of the page before.
	AfterName, AfterID string
}

var attention = map[model.Attention]string{
	model.NeedsRepair: "needs_repair", model.NeedsCheck: "failed_check <> 0", model.NeedsSettings: "changed_settings <> 'null'",
	model.NeedsValues: "outdated <> 'null'",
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
	if clause := attention[f.Needs]; clause != "" {
		c.add(clause)
	}
	if f.AfterName != "" {
		c.add("name >= ? AND (name > ? OR id > ?)", f.AfterName, f.AfterName, f.AfterID)
	}
	return &c
}

// Instances returns a page of instances, by name.
func (r Reader) Instances(ctx context.Context, filter InstanceFilter, limit int) ([]Instance, error) {
	return instances[Instance](ctx, r, "*", filter, limit)
}

var instanceRowColumns = sync.OnceValue(func() string { return columnsOf[InstanceRow]("") })

// InstanceRows is Instances for a list.
func (r Reader) InstanceRows(ctx context.Context, filter InstanceFilter, limit int) ([]InstanceRow, error) {
	return instances[InstanceRow](ctx, r, instanceRowColumns(), filter, limit)
}

func instances[T any](ctx context.Context, r Reader, columns string, filter InstanceFilter, limit int) ([]T, error) {
	c, order := filter.conditions(), "name"
	if filter.Destroyed {
		// Only these can share a name, and the index by name serves the others without a sort.
		order = "name, id"
	}
	return all[T](ctx, r, "SELECT "+columns+" FROM instances"+c.String()+" ORDER BY "+order+" LIMIT ?", append(c.args, limit)...)
}

// CountInstances counts what Instances would list.
func (r Reader) CountInstances(ctx context.Context, filter InstanceFilter) (int, error) {
	c := filter.conditions()
	return one[int](ctx, r, "SELECT COUNT(*) FROM instances"+c.String(), c.args...)
}

// Census counts the live instances that share a template, a version and a status.
type Census struct {
	Template, Version                                                string
	Status                                                           model.InstanceStatus
	Count, Drifted, Expiring, NeedRepair, Unchecked, SettingsChanged int
}

// Census groups the live instances.
func (r Reader) Census(ctx context.Context, scope Scope) ([]Census, error) {
	c := InstanceFilter{Scope: scope}.conditions()
	return all[Census](ctx, r, `SELECT template, version, status, COUNT(*) AS count,
		COUNT(*) FILTER (WHERE drift_run <> 0) AS drifted, COUNT(*) FILTER (WHERE warned) AS expiring,
		COUNT(*) FILTER (WHERE needs_repair) AS need_repair, COUNT(*) FILTER (WHERE failed_check <> 0) AS unchecked,
		COUNT(*) FILTER (WHERE changed_settings <> 'null') AS settings_changed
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
func (r Reader) DueForDriftCheck(ctx context.Context, target string, status model.InstanceStatus, before Time, limit int) ([]Instance, error) {
	return all[Instance](ctx, r, `SELECT * FROM instances WHERE destroyed_at = 0 AND target = ? AND drift_checked_at < ? AND status || '' = ?
		ORDER BY drift_checked_at LIMIT ?`, target, before, status, limit)
}

// DueForExpiry returns instances that must be warned, as they expire before warnUntil, or that were warned
// and have expired, unless their destroy was tried since triedBefore.
func (r Reader) DueForExpiry(ctx context.Context, target string, warnUntil, triedBefore Time, limit int) ([]Instance, error) {
	return all[Instance](ctx, r, `SELECT * FROM instances WHERE destroyed_at = 0 AND target = ? AND expires_at > 0 AND expires_at <= ?
		AND (NOT warned OR (expires_at <= ? AND expiry_tried_at < ?)) LIMIT ?`, target, warnUntil, r.Now(), triedBefore, limit)
}

// WarnedElsewhere returns instances that have been warned of their expiry, and are on none of the targets.
func (r Reader) WarnedElsewhere(ctx context.Context, targets []string, limit int) ([]Instance, error) {
	clause, args := in("target", targets)
	return all[Instance](ctx, r, `SELECT * FROM instances WHERE warned AND NOT (`+clause+`) LIMIT ?`, append(args, limit)...)
}

// KeyIDs names the keys that instances are sealed with.
func (r Reader) KeyIDs(ctx context.Context) ([]string, error) {
	return all[string](ctx, r, `SELECT DISTINCT key_id FROM instances`)
}

// SealedWithOtherKey returns instances, live or not, that are sealed with another key.
func (r Reader) SealedWithOtherKey(ctx context.Context, keyID string, limit int) ([]Instance, error) {
	return all[Instance](ctx, r, `SELECT * FROM instances WHERE key_id <> ? LIMIT ?`, keyID, limit)
}
