package portal

import (
	"context"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// checkQuota checks that a team has room for the instance, which it does not yet own.
func (e *edit) checkQuota(name string) error {
	team := e.cat.Team(name)
	if team == nil {
		return model.Invalid("team", "There is no team %q.", name)
	}
	return checkRoom(e.ctx, e.tx.Reader, team, e.instance.Template, e.instance.Target)
}

func checkRoom(ctx context.Context, reader store.Reader, team *catalog.Team, template, target string) error {
	check := func(limit int, filter store.InstanceFilter, what string) error {
		filter.Scope, filter.Team = store.Scope{All: true}, team.Name
		count, err := reader.CountInstances(ctx, filter)
		if err == nil && count >= limit {
			return model.Conflict("Team %s has reached its quota of %d for %s. Drafts count too. Destroy one, or ask the platform team for more.", team.Name, limit, what)
		}
		return err
	}
	if limit := team.Quota.Instances; limit != nil {
		if err := check(*limit, store.InstanceFilter{}, "instances"); err != nil {
			return err
		}
	}
	if limit, has := team.Quota.Targets[target]; has {
		if err := check(limit, store.InstanceFilter{Target: target}, "instances on "+target); err != nil {
			return err
		}
	}
	if limit, has := team.Quota.Templates[template]; has {
		return check(limit, store.InstanceFilter{Template: template}, "instances of "+template)
	}
	return nil
}

func mustTransfer(cat *catalog.Catalog, caller *auth.Caller, instance *store.Instance, team string) error {
	// Otherwise a move to a team where the caller has a right would be a way round lacking it here.
	for _, right := range []catalog.Right{catalog.Edit, catalog.Destroy, catalog.Reveal} {
		if err := caller.Must(right, instance.Team); err != nil {
			return err
		}
	}
	if cat.Team(team) == nil || !caller.May(catalog.Create, team) {
		return model.Invalid("team", "Choose a team in which you have the right to create, or ask an administrator to move it.")
	}
	if template := cat.Template(instance.Template); template != nil && !template.OfferedTo(team) {
		return model.Invalid("team", "Template %s is not offered to team %s.", template.Name, team)
	}
	if target := cat.Target(instance.Target); target != nil && !target.OfferedTo(team) {
		return model.Invalid("team", "Target %s is not open to team %s.", target.Name, team)
	}
	return nil
}

// Transfer gives an instance to another team.
func (p *Portal) Transfer(ctx context.Context, caller *auth.Caller, name, team string) error {
	return p.editNamed(ctx, caller, name, catalog.Edit, func(e *edit) error {
		from := e.instance.Team
		if err := mustTransfer(e.cat, caller, e.instance, team); err != nil || from == team {
			return err
		}
		// Its approvers may change with its team.
		if err := e.mustBeIdle(); err != nil {
			return err
		}
		if err := e.checkQuota(team); err != nil {
			return err
		}
		// Each team finds it in its own log.
		detail := fmt.Sprintf("from %s to %s", from, team)
		if err := e.audit(caller, "transferred", 0, detail); err != nil {
			return err
		}
		e.instance.Team = team
		return e.audit(caller, "received", 0, detail)
	})
}

// mustBeIdle checks that no deployment or destroy is open.
func (e *edit) mustBeIdle() error {
	open, err := e.openRuns()
	for _, r := range open {
		if changesResources(&r) {
			return model.Conflict("Run %d of %s is still open. Let it end, or cancel it, and then try again.", r.ID, e.instance.Name)
		}
	}
	return err
}
