package store

import (
	"context"
	"regexp"
	"strconv"
	"strings"
)

// AuditEntry is a row of the audit log. The database refuses to change or delete one.
type AuditEntry struct {
	ID                     int64
	At                     Time
	ActorID, Actor, Action string
	Team, Target, Instance string
	RunID                  int64
	Detail                 string
}

func (AuditEntry) table() string { return "audit" }

// Audit numbers and dates an entry, and appends it.
func (tx *Tx) Audit(ctx context.Context, entry AuditEntry) (err error) {
	if entry.ID, err = tx.NextID(ctx, entry); err != nil {
		return err
	}
	entry.At = tx.Now()
	return tx.insert(ctx, entry, false)
}

// AuditFilter filters the audit log. An empty field matches every entry.
type AuditFilter struct {
	Scope Scope
	// OwnID adds to Scope the approvals and rejections by the actor of this ID.
	OwnID                                   string
	Search, Actor, Action, Target, Instance string
	RunID                                   int64
	Since, Until                            Time
	// Before is the ID of the last entry on the previous page.
	Before int64
}

// AuditEntries returns a page of the audit log, newest first.
func (r Reader) AuditEntries(ctx context.Context, filter AuditFilter, limit int) ([]AuditEntry, error) {
	var c conditions
	if !filter.Scope.All {
		teams, args := in("team", filter.Scope.Teams)
		c.add("("+teams+" OR (actor_id = ? AND action IN ('approved', 'rejected')))", append(args, filter.OwnID)...)
	}
	c.addIfSet("actor = ?", filter.Actor)
	c.addIfSet("action = ?", filter.Action)
	c.addIfSet("target = ?", filter.Target)
	c.addIfSet("instance = ?", filter.Instance)
	c.addIfSet("run_id = ?", filter.RunID)
	c.addIfSet("at >= ?", filter.Since)
	c.addIfSet("at < ?", filter.Until)
	c.addIfSet("id < ?", filter.Before)
	searchAudit(&c, filter.Search)
	return all[AuditEntry](ctx, r, "SELECT * FROM audit"+c.String()+" ORDER BY id DESC LIMIT ?", append(c.args, limit)...)
}

var namedRunPattern = regexp.MustCompile(`(?i)(?:^|\s)(?:run\s+#?|#)(\d{1,18})(?:\s|$)`)

// searchAudit adds the conditions for a search. "run 12" and "#12" match only that run.
// A bare 12 matches that run, or any text that contains it.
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
			c.containsWords(text, word)
		}
	}
}

// AuditActions returns every action that the log has, sorted. It skips along the index, where DISTINCT would read all of it.
func (r Reader) AuditActions(ctx context.Context) ([]string, error) {
	return all[string](ctx, r, `WITH RECURSIVE seen (name) AS (
			SELECT MIN(action) FROM audit
			UNION ALL SELECT (SELECT MIN(action) FROM audit WHERE action > seen.name) FROM seen WHERE seen.name IS NOT NULL)
		SELECT name FROM seen WHERE name IS NOT NULL ORDER BY name`)
}
