package portal

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

func checkMayTransfer(cat *catalog.Catalog, caller *auth.Caller, instance *store.Instance, team string) error {
	// Require every right, or a caller could gain one by moving the instance to a team where they have it.
	for _, right := range []catalog.Right{catalog.Edit, catalog.Destroy, catalog.Reveal} {
		if err := caller.Require(right, instance.Team); err != nil {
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
		if err := checkMayTransfer(t.cat, caller, t.instance, team); err != nil || from == team {
			return err
		}
		// An open run's approvers could change with the team.
		if err := t.checkIdle(); err != nil {
			return err
		}
		if err := cmp.Or(t.checkLinksAllowTransfer(team), t.checkQuota(team)); err != nil {
			return err
		}
		// Write one audit entry for each team, since each sees only its own.
		detail := fmt.Sprintf("from %s to %s", from, team)
		if err := t.audit(caller, "transferred", 0, detail); err != nil {
			return err
		}
		// The new team decides whom to share it with.
		t.instance.Team, t.instance.SharedWith = team, nil
		return t.audit(caller, "received", 0, detail)
	})
}

// checkIdle checks that no deployment or destroy is open.
func (t *InstanceTx) checkIdle() error {
	open, err := t.OpenChanges()
	if len(open) > 0 {
		return model.Conflict("Run %d of %s is still open. Let it end, or cancel it, and then try again.", open[0].ID, t.instance.Name)
	}
	return err
}
