package store

import (
	"context"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// Rollout takes the instances of one template to one version.
type Rollout struct {
	ID int64
	// Target is empty for a rollout to all targets.
	Template, Target   string
	Version, ReleaseID string
	Status             model.RolloutStatus
	Message            string
	// Trial means that Version is a branch or a commit, which is only previewed.
	Trial bool
	// Canary is how many instances of a target must deploy before the others.
	Canary               int
	AskedBy, AskerID     string
	CreatedAt, UpdatedAt Time
}

func (Rollout) table() string { return "rollouts" }

// Member is one instance's part in a rollout.
type Member struct {
	ID                                    string
	RolloutID                             int64
	InstanceID, Name, Target, FromVersion string
	// Verdict is what the member's preview found, and Removals has the URNs that the preview replaces or deletes.
	Verdict               model.Verdict
	Removals              List[string]
	Wave                  int
	Canary                bool
	Status                model.MemberStatus
	Message               string
	PreviewRun, DeployRun int64
}

// Removes reports whether the member's preview replaces or deletes something, in the instance or in one of its consumers.
func (m Member) Removes() bool { return len(m.Removals) > 0 || m.Verdict == model.VerdictRemoves }

func (Member) table() string { return "members" }

// MemberID is the ID of an instance's part in a rollout.
func MemberID(rolloutID int64, instanceID string) string {
	return fmt.Sprintf("%d/%s", rolloutID, instanceID)
}

// Rollouts returns the newest rollouts, of the given statuses if there are any.
func (r Reader) Rollouts(ctx context.Context, limit int, statuses ...model.RolloutStatus) ([]Rollout, error) {
	var c conditions
	among(&c, "status", statuses)
	return all[Rollout](ctx, r, "SELECT * FROM rollouts"+c.String()+" ORDER BY id DESC LIMIT ?", append(c.args, limit)...)
}

// Members returns a rollout's members by wave and name, of the given statuses if there are any.
func (r Reader) Members(ctx context.Context, rolloutID int64, limit int, statuses ...model.MemberStatus) ([]Member, error) {
	var c conditions
	c.add("rollout_id = ?", rolloutID)
	among(&c, "status", statuses)
	return all[Member](ctx, r, "SELECT * FROM members"+c.String()+" ORDER BY wave, name LIMIT ?", append(c.args, limit)...)
}

// Canaries returns a rollout's canaries on one target.
func (r Reader) Canaries(ctx context.Context, rolloutID int64, target string) ([]Member, error) {
	return all[Member](ctx, r, `SELECT * FROM members WHERE rollout_id = ? AND target = ? AND canary`, rolloutID, target)
}

// FailedMembers returns an instance's failed members, in any rollout.
func (r Reader) FailedMembers(ctx context.Context, instanceID string) ([]Member, error) {
	return all[Member](ctx, r, `SELECT * FROM members WHERE instance_id = ? AND status = 'failed'`, instanceID)
}

// MemberCount counts the members that share a verdict and a status.
type MemberCount struct {
	Verdict model.Verdict
	Status  model.MemberStatus
	Count   int
}

// CountMembers counts a rollout's members by verdict and status.
func (r Reader) CountMembers(ctx context.Context, rolloutID int64) ([]MemberCount, error) {
	return all[MemberCount](ctx, r, `SELECT verdict, status, COUNT(*) AS count FROM members WHERE rollout_id = ? GROUP BY verdict, status`, rolloutID)
}
