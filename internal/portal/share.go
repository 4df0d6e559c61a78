package portal

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// checkMayShare also requires the right to reveal, since the other team can read a linked secret output by exporting its
// consumer.
func checkMayShare(caller *auth.Caller, instance *store.Instance) error {
	return cmp.Or(caller.Require(catalog.Edit, instance.Team), caller.Require(catalog.Reveal, instance.Team))
}

// Share lets another team link to an instance.
func (p *Portal) Share(ctx context.Context, caller *auth.Caller, name, team string) error {
	return p.updateNamed(ctx, caller, name, "", func(t *InstanceTx) error {
		i := t.instance
		switch err := checkMayShare(caller, i); {
		case err != nil:
			return err
		case t.cat.Team(team) == nil:
			return model.Invalid("team", "There is no team %q.", team)
		case team == i.Team:
			return model.Invalid("team", "Team %s owns it. Choose another.", team)
		case i.IsOpenTo(team):
			return nil
		}
		i.SharedWith = union(i.SharedWith, []string{team})
		return t.audit(caller, "shared", 0, "with team "+team)
	})
}

// Unshare stops sharing an instance with a team, provided that none of the team's instances uses it.
func (p *Portal) Unshare(ctx context.Context, caller *auth.Caller, name, team string) error {
	return p.updateNamed(ctx, caller, name, catalog.Edit, func(t *InstanceTx) error {
		i := t.instance
		if !slices.Contains(i.SharedWith, team) {
			return model.Invalid("team", "%s is not shared with team %q.", i.Name, team)
		}
		consumers, err := t.tx.Consumers(ctx, i.ID)
		if err != nil {
			return err
		}
		if theirs := lo.Filter(consumers, func(n store.Neighbour, _ int) bool { return n.Team == team }); len(theirs) > 0 {
			return model.Conflict("%s is in use by %s, of team %s. They must link those to another instance first.", i.Name, namesOf(theirs), team)
		}
		i.SharedWith = union(lo.Without(i.SharedWith, team), nil)
		return t.audit(caller, "unshared", 0, "with team "+team)
	})
}

// checkLinksAllowTransfer refuses to transfer an instance that has consumers, or that has a producer which the new team
// may not use.
func (t *InstanceTx) checkLinksAllowTransfer(team string) error {
	i := t.instance
	consumers, err := t.tx.Consumers(t.ctx, i.ID)
	if len(consumers) > 0 {
		return model.Conflict("%s", whyNotDestroyable(t.cat, i.InstanceRow, consumers))
	}
	for n := 0; n < len(i.Uses) && err == nil; n++ {
		var producer *store.Instance
		if producer, err = t.otherInstance(i.Uses[n].ProducerID); err == nil && !producer.IsOpenTo(team) {
			return model.Conflict("%s uses %s, which team %s may not. Have that shared with the team first.", i.Name, producer.Name, team)
		}
	}
	return err
}
