package auth

import (
	"context"
	"strconv"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// Audit lists the entries about the caller's teams and the caller's own approvals, newest first.
// An administrator gets all entries.
func (s *Service) Audit(ctx context.Context, caller *Caller, query model.AuditQuery) (model.Page[model.AuditEntry], error) {
	before, err := query.Number()
	if err != nil {
		return model.Page[model.AuditEntry]{}, err
	}
	entries, err := s.Store.AuditEntries(ctx, store.AuditFilter{
		Scope: caller.Scope(), OwnID: caller.ID, Search: query.Search, Actor: query.Actor, Action: query.Action,
		Target: query.Target, Instance: query.Instance, RunID: query.Run, Since: store.At(query.Since), Until: store.At(query.Until), Before: before,
	}, query.Size()+1)
	view := func(e store.AuditEntry) model.AuditEntry {
		return model.AuditEntry{
			ID: e.ID, At: e.At.Time(), Actor: e.Actor, ActorID: e.ActorID, Action: e.Action,
			Team: e.Team, Target: e.Target, Instance: e.Instance, Run: e.RunID, Detail: e.Detail,
		}
	}
	return model.NewPage(query.Paging, entries, view, func(e store.AuditEntry) string { return strconv.FormatInt(e.ID, 10) }), err
}

// AuditActions lists the actions that the log has, to filter by.
func (s *Service) AuditActions(ctx context.Context) ([]string, error) {
	return s.Store.AuditActions(ctx)
}

// ExportAudit gives each entry that the query picks, on all of its pages.
func (s *Service) ExportAudit(ctx context.Context, caller *Caller, query model.AuditQuery, each func(model.AuditEntry) error) error {
	query.Paging = model.Paging{Limit: model.MaxPageSize}
	for {
		page, err := s.Audit(ctx, caller, query)
		for i := 0; i < len(page.Items) && err == nil; i++ {
			err = each(page.Items[i])
		}
		if query.Cursor = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}
