package portal

import (
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Places names the teams that the caller sees, and the targets that are open to any of them.
func (p *Portal) Places(caller *auth.Caller) (teams, targets []string) {
	cat := p.Catalog()
	for _, team := range cat.Teams {
		if caller.Sees(team.Name) {
			teams = append(teams, team.Name)
		}
	}
	for _, target := range cat.Targets {
		if slices.ContainsFunc(teams, target.OfferedTo) {
			targets = append(targets, target.Name)
		}
	}
	return teams, targets
}

// DeletionNeedsApproval reports whether deleting a resource on a target needs approval.
func (p *Portal) DeletionNeedsApproval(target string) bool {
	return needsApproval(p.Catalog().Target(target), []run.Step{{Action: run.ActionDelete}})
}
