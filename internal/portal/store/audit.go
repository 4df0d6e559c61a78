package store

import (
	"context"
	"regexp"
	"strconv"
	"strings"
)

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
	OwnID                                   string
	Search, Actor, Action, Target, Instance string
	RunID                                   int64
	Since, Until                            Time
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
	c.given("target = ?", filter.Target)
	c.given("instance = ?", filter.Instance)
	c.given("run_id = ?", filter.RunID)
	c.given("at >= ?", filter.Since)
	c.given("at < ?", filter.Until)
	c.given("id < ?", filter.Before)
	searchAudit(&c, filter.Search)
	return all[Entry](ctx, r, "SELECT * FROM audit"+c.String()+" ORDER BY id DESC LIMIT ?", append(c.args, limit)...)
}

var namedRunPattern = regexp.MustCompile(`(?i)(?:^|\s)(?:run\s+#?|#)(\d{1,18})(?:\s|$)`)

// searchAudit takes "run 12" and "#12" for that run. A bare 12 is that run, or part of any text.
func searchAudit(c *conditions, search string) {
	const text = "actor || ' ' || action || ' ' || team || ' ' || target || ' ' || instance || ' ' || detail"
	if match := namedRunPattern.FindStringSubmatch(search); match != nil {
		id, _ := strconv.ParseInt(match[1], 10, 64)
		c.add("run_id = ? AND run_id <> 0", id)
		search = strings.Replace(search, match[0], " ", 1)
	}
	for word := range strings.FieldsSeq(search) {
		if id, err := strconv.ParseInt(word, 10, 64); err == nil && id > 0 {
			c.add("(run_id = ? OR "+text+" LIKE ?)", id, "%"+word+"%")
		} else {
			c.mentions(text, word)
		}
	}
}

// AuditActions returns every action that the log has, sorted. It hops along the index, where DISTINCT would read all of it.
func (r Reader) AuditActions(ctx context.Context) ([]string, error) {
	return all[string](ctx, r, `WITH RECURSIVE seen (name) AS (
			SELECT MIN(action) FROM audit
			UNION ALL SELECT (SELECT MIN(action) FROM audit WHERE action > seen.name) FROM seen WHERE seen.name IS NOT NULL)
		SELECT name FROM seen WHERE name IS NOT NULL ORDER BY name`)
}
