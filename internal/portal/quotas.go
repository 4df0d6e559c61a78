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

// checkQuota checks that the team called name has room for the instance, which it does not own yet.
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

// quotasFor returns a team's quotas that cover a template and a target, with their use.
// An empty template or target matches all.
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

// whyFull names the first quota that has no room for another instance, or returns "".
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

// Quotas returns the quotas of the teams that the caller sees.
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
