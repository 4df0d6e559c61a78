package store

import "context"

// Entry is a line of the audit log, which the database refuses to change.
type Entry struct {
	ID                     int64
	At                     Time
	ActorID, Actor, Action string
	Team, Target, Instance string
	RunID                  int64
	Detail                 string
}

func (Entry) table() string { return "audit" }

// Audit numbers and dates an entry, and appends it.
func (tx *Tx) Audit(ctx context.Context, entry Entry) (err error) {
	if entry.ID, err = tx.NextID(ctx, entry); err != nil {
		return err
	}
	entry.At = tx.Now()
	return tx.insert(ctx, entry, false)
}

// AuditFilter picks entries. An empty field picks all.
type AuditFilter struct {
	Scope Scope
	// OwnID widens the scope to that actor's decisions.
	OwnID                           string
	Search, Actor, Action, Instance string
	Since, Until                    Time
	// Before is the last entry of the page before.
	Before int64
}

// Entries returns a page of the audit log, newest first.
func (r Reader) Entries(ctx context.Context, filter AuditFilter, limit int) ([]Entry, error) {
	var c conditions
	if !filter.Scope.All {
		teams, args := in("team", filter.Scope.Teams)
		c.add("("+teams+" OR (actor_id = ? AND action IN ('approved', 'rejected')))", append(args, filter.OwnID)...)
	}
	c.given("actor = ?", filter.Actor)
	c.given("action = ?", filter.Action)
	c.given("instance = ?", filter.Instance)
	c.given("at >= ?", filter.Since)
	c.given("at < ?", filter.Until)
	c.given("id < ?", filter.Before)
	c.mentions("actor || ' ' || action || ' ' || team || ' ' || instance || ' ' || detail", filter.Search)
	return all[Entry](ctx, r, "SELECT * FROM audit"+c.String()+" ORDER BY id DESC LIMIT ?", append(c.args, limit)...)
}
