package portal

import (
	"context"
	"strconv"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// AuditEntry says who did what.
type AuditEntry struct {
	ID       int64     `json:"id"`
	At       time.Time `json:"at"`
	Actor    string    `json:"actor"`
	ActorID  string    `json:"actorId"`
	Action   string    `json:"action"`
	Team     string    `json:"team,omitempty"`
	Instance string    `json:"instance,omitempty"`
	Run      int64     `json:"run,omitempty"`
	Detail   string    `json:"detail,omitempty"`
}

// AuditQuery picks entries. An empty field picks all.
type AuditQuery struct {
	Paging
	Search   string    `query:"search" doc:"Words that must all appear"`
	Actor    string    `query:"actor"`
	Action   string    `query:"action"`
	Instance string    `query:"instance"`
	Since    time.Time `query:"since"`
	Until    time.Time `query:"until"`
}

// Audit lists entries about the caller's teams, their own decisions, and for an administrator all, newest first.
func (p *Portal) Audit(ctx context.Context, caller *Caller, query AuditQuery) (Page[AuditEntry], error) {
	before, err := query.number()
	if err != nil {
		return Page[AuditEntry]{}, err
	}
	entries, err := p.store.Entries(ctx, store.AuditFilter{
		Scope: caller.scope(), OwnID: caller.ID, Search: query.Search, Actor: query.Actor, Action: query.Action, Instance: query.Instance,
		Since: store.At(query.Since), Until: store.At(query.Until), Before: before,
	}, query.size()+1)
	view := func(e store.Entry) AuditEntry {
		return AuditEntry{e.ID, e.At.Time(), e.Actor, e.ActorID, e.Action, e.Team, e.Instance, e.RunID, e.Detail}
	}
	return newPage(query.Paging, entries, view, func(e store.Entry) string { return strconv.FormatInt(e.ID, 10) }), err
}

// ExportAudit gives each entry that the query picks, on all of its pages.
func (p *Portal) ExportAudit(ctx context.Context, caller *Caller, query AuditQuery, each func(AuditEntry) error) error {
	query.Paging = Paging{Limit: maxPageSize}
	for {
		page, err := p.Audit(ctx, caller, query)
		for i := 0; i < len(page.Items) && err == nil; i++ {
			err = each(page.Items[i])
		}
		if query.Cursor = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}
