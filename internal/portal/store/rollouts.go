package store

import (
	"context"
	"fmt"
)

// Rollout takes the instances of one template to one version.
type Rollout struct {
	ID int64
	// Target is empty for all.
	Template, Target     string
	Version, ReleaseID   string
	Status, Message      string
	AskedBy, AskerID     string
	CreatedAt, UpdatedAt Time
}

func (Rollout) table() string { return "rollouts" }

// Member is one instance's part in a rollout.
type Member struct {
	ID                            string
	RolloutID                     int64
	InstanceID, Name, FromVersion string
	// Verdict is what its preview found, and Removals the URNs that this would replace or delete.
	Verdict               string
	Removals              List[string]
	Wave                  int
	Status, Message       string
	PreviewRun, DeployRun int64
}

func (Member) table() string { return "members" }

// MemberID is the ID of an instance's part in a rollout.
func MemberID(rolloutID int64, instanceID string) string {
	return fmt.Sprintf("%d/%s", rolloutID, instanceID)
}

// Rollouts returns the newest rollouts, of the given statuses if there are any.
func (r Reader) Rollouts(ctx context.Context, limit int, statuses ...string) ([]Rollout, error) {
	var c conditions
	c.among("status", statuses)
	return all[Rollout](ctx, r, "SELECT * FROM rollouts"+c.String()+" ORDER BY id DESC LIMIT ?", append(c.args, limit)...)
}

// Members returns a rollout's members by wave and name, of the given statuses if there are any.
func (r Reader) Members(ctx context.Context, rolloutID int64, limit int, statuses ...string) ([]Member, error) {
	var c conditions
	c.add("rollout_id = ?", rolloutID)
	c.among("status", statuses)
	return all[Member](ctx, r, "SELECT * FROM members"+c.String()+" ORDER BY wave, name LIMIT ?", append(c.args, limit)...)
}

// Tally counts the members that share a verdict and a status.
type Tally struct {
	Verdict, Status string
	Count           int
}

// Tallies groups a rollout's members.
func (r Reader) Tallies(ctx context.Context, rolloutID int64) ([]Tally, error) {
	return all[Tally](ctx, r, `SELECT verdict, status, COUNT(*) AS count FROM members WHERE rollout_id = ? GROUP BY verdict, status`, rolloutID)
}
