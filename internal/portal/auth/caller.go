package auth

import (
	"maps"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// Caller is someone who has signed in, with the rights that the catalog gives them at present.
type Caller struct {
	model.Caller
	// token is what the caller signed in with. It has no ID if that was STACKYARD_ADMIN_TOKEN.
	token store.Token
	// accountIDs are the IDs of all accounts with the caller's verified address.
	accountIDs []string
}

// OnBehalfOf returns a caller with no rights, for work that the portal does in someone's name.
func OnBehalfOf(id, name string) *Caller { return &Caller{Caller: model.Caller{ID: id, Name: name}} }

// System is the caller for what the portal does by itself, such as expiries and scheduled checks.
var System = &Caller{Caller: model.Caller{ID: "system", Name: "Stackyard", Admin: true}}

func newCaller(cat *catalog.Catalog, person store.Person, token store.Token) *Caller {
	entries := catalog.EntriesOf(person.GroupNames, person.Email)
	isMember := func(entry string) bool { return slices.Contains(entries, entry) }
	caller := &Caller{token: token, Caller: model.Caller{
		ID: person.ID, Name: nameOf(person), Admin: person.Admin || slices.ContainsFunc(cat.Admins, isMember),
		Teams: map[string][]catalog.Right{}, Approves: []string{},
		Groups: person.GroupNames, Email: person.Email, WhyNoGroups: person.WhyNoGroups,
	}}
	for _, team := range cat.Teams {
		for _, entry := range entries {
			if rights, has := team.Members[entry]; has {
				all := append(append([]catalog.Right{}, caller.Teams[team.Name]...), rights...)
				slices.Sort(all)
				caller.Teams[team.Name] = slices.Compact(all)
			}
		}
	}
	for _, target := range cat.Targets {
		if slices.ContainsFunc(target.Approvers, isMember) {
			caller.Approves = append(caller.Approves, target.Name)
		}
	}
	return caller
}

// Sees reports whether the caller may look at a team's instances.
func (c *Caller) Sees(team string) bool {
	_, member := c.Teams[team]
	return c.Admin || member
}

// May reports whether the caller has a right in a team.
func (c *Caller) May(right catalog.Right, team string) bool {
	return c.Admin || slices.Contains(c.Teams[team], right)
}

// Require refuses a caller who lacks a right in a team.
func (c *Caller) Require(right catalog.Right, team string) error {
	if !c.May(right, team) {
		return model.Forbidden("You do not have the right to %s in team %s. Ask the platform team for it.", right, team)
	}
	return nil
}

// RequireAdmin refuses anyone but an administrator.
func (c *Caller) RequireAdmin(action string) error {
	if !c.Admin {
		return model.Forbidden("Only an administrator may %s.", action)
	}
	return nil
}

// Scope is the teams whose records the caller may see.
func (c *Caller) Scope() store.Scope {
	return store.Scope{All: c.Admin, Teams: slices.Sorted(maps.Keys(c.Teams))}
}

// SeesRun reports whether the caller may look at a run.
// A target's approvers also see other teams' runs that needed their approval.
func (c *Caller) SeesRun(r *store.Run, instance *store.Instance) bool {
	return c.Sees(instance.Team) || (r.Gated && slices.Contains(c.Approves, instance.Target))
}

// RequireApprover refuses a caller who may not approve or reject an instance's runs.
func (c *Caller) RequireApprover(cat *catalog.Catalog, instance *store.Instance) error {
	target := cat.Target(instance.Target)
	if target == nil || len(target.Approvers) == 0 {
		return c.Require(catalog.Approve, instance.Team)
	}
	if !c.Admin && !slices.Contains(c.Approves, target.Name) {
		return model.Forbidden("Only the approvers of target %s may decide this.", target.Name)
	}
	return nil
}

// Entry is a line of the audit log for something that the caller did.
func (c *Caller) Entry(action, detail string) store.AuditEntry {
	return store.AuditEntry{ActorID: c.ID, Actor: c.Name, Action: action, Detail: detail}
}
