package portal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// checkQuota checks that a team has room for the instance, which it does not yet own.
func (t *InstanceTx) checkQuota(name string) error {
	team := t.cat.Team(name)
	if team == nil {
		return model.Invalid("team", "There is no team %q.", name)
	}
	quotas, err := quotasFor(t.ctx, t.tx.Reader, team, t.instance.Template, t.instance.Target)
	if why := whyFull(quotas); why != "" {
		return model.Conflict("%s", why)
	}
	return err
}

// quotasFor counts a team's instances against the quotas that cover a template and a target, or for "" any.
func quotasFor(ctx context.Context, reader store.Reader, team *catalog.Team, template, target string) (quotas []model.Quota, err error) {
	count := func(of string, limit int, filter store.InstanceFilter) {
		filter.Scope, filter.Team = store.Scope{All: true}, team.Name
		used, countErr := reader.CountInstances(ctx, filter)
		quotas, err = append(quotas, model.Quota{Team: team.Name, Of: of, Used: used, Limit: limit}), cmp.Or(err, countErr)
	}
	if limit := team.Quota.Instances; limit != nil {
		count("instances", *limit, store.InstanceFilter{})
	}
	for _, name := range slices.Sorted(maps.Keys(team.Quota.Targets)) {
		if name == cmp.Or(target, name) {
			count("instances on "+name, team.Quota.Targets[name], store.InstanceFilter{Target: name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(team.Quota.Templates)) {
		if name == cmp.Or(template, name) {
			count("instances of "+name, team.Quota.Templates[name], store.InstanceFilter{Template: name})
		}
	}
	return quotas, err
}

// whyFull is "" if the quotas leave room for one more.
func whyFull(quotas []model.Quota) string {
	for _, quota := range quotas {
		if quota.Limit == 0 {
			return fmt.Sprintf("Team %s may have no %s. Ask the platform team for a quota.", quota.Team, quota.Of)
		} else if quota.Used >= quota.Limit {
			return fmt.Sprintf("Team %s has reached its quota of %d for %s. Drafts count too. Destroy one, or ask the platform team for more.", quota.Team, quota.Limit, quota.Of)
		}
	}
	return ""
}

// Quotas gives those of the teams that the caller sees.
func (p *Portal) Quotas(ctx context.Context, caller *auth.Caller) ([]model.Quota, error) {
	all := []model.Quota{}
	for _, team := range p.Catalog().Teams {
		if caller.Sees(team.Name) {
			quotas, err := quotasFor(ctx, p.store.Reader, team, "", "")
			if err != nil {
				return nil, err
			}
			all = append(all, quotas...)
		}
	}
	return all, nil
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
	return p.updateNamed(ctx, caller, name, catalog.Edit, func(t *InstanceTx) error {
		from := t.instance.Team
		if err := mustTransfer(t.cat, caller, t.instance, team); err != nil || from == team {
			return err
		}
		// Its approvers may change with its team.
		if err := t.mustBeIdle(); err != nil {
			return err
		}
		if err := cmp.Or(t.mustMoveWithLinks(team), t.checkQuota(team)); err != nil {
			return err
		}
		// Each team finds it in its own log.
		detail := fmt.Sprintf("from %s to %s", from, team)
		if err := t.audit(caller, "transferred", 0, detail); err != nil {
			return err
		}
		// Whom it is shared with is the new owners' to say.
		t.instance.Team, t.instance.SharedWith = team, nil
		return t.audit(caller, "received", 0, detail)
	})
}

// mustBeIdle checks that no deployment or destroy is open.
func (t *InstanceTx) mustBeIdle() error {
	open, err := t.OpenChanges()
	if len(open) > 0 {
		return model.Conflict("Run %d of %s is still open. Let it end, or cancel it, and then try again.", open[0].ID, t.instance.Name)
	}
	return err
}
