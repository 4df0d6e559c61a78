package store

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// InstanceRow is the part of an instance that lists show.
// It is not a Record, so that it cannot be stored over the whole instance.
type InstanceRow struct {
	ID, Name, Team, Template, Target string
	// Version and Status are derived from the instance's revisions and runs, and stored for the sake of lists.
	Version string
	Status  model.InstanceStatus
	// Attempted is the last revision whose apply began, or 0 if no runner has changed the stack.
	Attempted int

	// FailedRun is the last deployment or destroy, if it failed.
	// UnfinishedRun is the last run that changed resources, if it did not finish.
	FailedRun, UnfinishedRun int64
	// NeedsRepair means that the instance's StackContents have pending creates or journals.
	NeedsRepair bool
	// DriftRun is the last drift check or refresh, if it found drift. FailedCheck is the last drift check, if it failed.
	DriftRun, FailedCheck int64
	// ChangedSettings are the parameters and variables that the catalog has changed since DeployedRun.
	ChangedSettings List[string]
	// Outdated are the linked parameters whose outputs have changed since they were deployed.
	Outdated List[string]
	// Protection is empty if the target's default applies.
	Protection Protection

	ExpiresAt Time
	Warned    bool

	CreatedBy                         string
	CreatedAt, UpdatedAt, DestroyedAt Time
	// Forgotten means that the instance was removed from the portal without destroying its stack.
	Forgotten bool
}

// Protection is a person's choice to protect one instance or not, which overrides its target's default.
type Protection string

// The values of Protection.
const (
	Protected   Protection = "on"
	Unprotected Protection = "off"
)

// Instance is a template, its revisions, and one stack. It stays on record after it is destroyed.
type Instance struct {
	InstanceRow

	// These locate and open the instance's stack, and never change. Backend holds no credentials.
	Backend, Organization, Project, Stack, SecretsProvider string
	Adopted                                                bool

	// SealedKey is the key of all of the instance's secrets, sealed in turn by the portal's key KeyID.
	KeyID                 string
	SealedKey, Passphrase []byte
	// HoldsCredentials means that the stack has, or once had, a secret that the catalog fixes.
	HoldsCredentials bool

	// Deployed is the last revision that succeeded, and DeployedRun its run. Both are 0 for a draft.
	Deployed    int
	DeployedRun int64
	// Requested is derived: a draft's last revision, or that of an open or a failed run, or else Deployed.
	Requested int
	// DeadLocks name the stack locks that dead runners may have left, which a later run may break.
	DeadLocks List[string]

	// SharedWith are the other teams that may link to the instance.
	SharedWith List[string]
	// Uses is a copy of the instance's rows in the links table, as a consumer.
	Uses List[Link]
	// CauseRun is the upstream run whose outputs the instance has yet to take.
	// FollowRun is the one run that was queued to take them.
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

// InstanceResources is an instance's name with its resources.
type InstanceResources struct {
	Name      string
	Resources List[run.Resource]
}

// InstancesMentioningID returns the live instances of a target whose resources contain id in any field.
func (r Reader) InstancesMentioningID(ctx context.Context, target, id string) ([]InstanceResources, error) {
	quoted, err := json.Marshal(id)
	if err != nil {
		return nil, err
	}
	c := InstanceFilter{Scope: Scope{All: true}, Target: target}.conditions()
	c.containsWords("resources", string(quoted))
	return all[InstanceResources](ctx, r, "SELECT name, resources FROM instances JOIN holdings USING (id)"+c.String(), c.args...)
}

// Scope limits a query to the records of some teams.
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

// InstanceFilter filters instances. An empty field matches every instance.
type InstanceFilter struct {
	Scope                                   Scope
	Search, Team, Template, Target, Version string
	Status                                  model.InstanceStatus
	Needs                                   model.Attention
	Drifted, Destroyed                      bool
	// AfterName and AfterID are those of the last instance on the previous page.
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
	c.addIfSet("team = ?", f.Team)
	c.addIfSet("template = ?", f.Template)
	c.addIfSet("target = ?", f.Target)
	c.addIfSet("version = ?", f.Version)
	c.addIfSet("status = ?", f.Status)
	c.containsWords("name", f.Search)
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

// InstanceRows is Instances with only the columns that a list shows.
func (r Reader) InstanceRows(ctx context.Context, filter InstanceFilter, limit int) ([]InstanceRow, error) {
	return instances[InstanceRow](ctx, r, instanceRowColumns(), filter, limit)
}

func instances[T any](ctx context.Context, r Reader, columns string, filter InstanceFilter, limit int) ([]T, error) {
	c, order := filter.conditions(), "name"
	if filter.Destroyed {
		// Only destroyed instances can share a name. Without them, the index by name gives the order with no sort.
		order = "name, id"
	}
	return all[T](ctx, r, "SELECT "+columns+" FROM instances"+c.String()+" ORDER BY "+order+" LIMIT ?", append(c.args, limit)...)
}

// CountInstances counts what Instances would list.
func (r Reader) CountInstances(ctx context.Context, filter InstanceFilter) (int, error) {
	c := filter.conditions()
	return one[int](ctx, r, "SELECT COUNT(*) FROM instances"+c.String(), c.args...)
}

// VersionCount counts the live instances that share a template, a version and a status.
type VersionCount struct {
	Template, Version                                                string
	Status                                                           model.InstanceStatus
	Count, Drifted, Expiring, NeedRepair, Unchecked, SettingsChanged int
}

// CountByVersion counts the live instances by template, version and status.
func (r Reader) CountByVersion(ctx context.Context, scope Scope) ([]VersionCount, error) {
	c := InstanceFilter{Scope: scope}.conditions()
	return all[VersionCount](ctx, r, `SELECT template, version, status, COUNT(*) AS count,
		COUNT(*) FILTER (WHERE drift_run <> 0) AS drifted, COUNT(*) FILTER (WHERE warned) AS expiring,
		COUNT(*) FILTER (WHERE needs_repair) AS need_repair, COUNT(*) FILTER (WHERE failed_check <> 0) AS unchecked,
		COUNT(*) FILTER (WHERE changed_settings <> 'null') AS settings_changed
		FROM instances`+c.String()+` GROUP BY template, version, status ORDER BY template, version, status`, c.args...)
}

// TeamTargetCount counts the live instances that share a team and a target.
type TeamTargetCount struct {
	Team, Target string
	Count        int
}

// CountByTeamAndTarget counts the live instances by team and target.
func (r Reader) CountByTeamAndTarget(ctx context.Context) ([]TeamTargetCount, error) {
	return all[TeamTargetCount](ctx, r, `SELECT team, target, COUNT(*) AS count FROM instances WHERE destroyed_at = 0 GROUP BY team, target ORDER BY team, target`)
}

// DueForDriftCheck returns instances of that status that were last checked before a time, the longest ago first.
func (r Reader) DueForDriftCheck(ctx context.Context, target string, status model.InstanceStatus, before Time, limit int) ([]Instance, error) {
	return all[Instance](ctx, r, `SELECT * FROM instances WHERE destroyed_at = 0 AND target = ? AND drift_checked_at < ? AND status || '' = ?
		ORDER BY drift_checked_at LIMIT ?`, target, before, status, limit)
}

// DueForExpiry returns the instances that expire before warnUntil and have not been warned.
// It also returns those that were warned and have expired, unless their destroy was tried after triedBefore.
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
