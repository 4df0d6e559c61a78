package portal

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// Caller is someone who has signed in, with the rights that the catalog gives them at present.
type Caller struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Admin bool   `json:"admin"`
	// Teams has only those of which the caller is a member, even for an administrator.
	Teams    map[string][]catalog.Right `json:"teams" doc:"The caller's rights in each of their teams"`
	Approves []string                   `json:"approves" doc:"The targets that name the caller as an approver"`

	// token is what the caller signed in with. It has no ID for the first administrator's.
	token store.Token
}

var (
	firstAdmin = store.Person{ID: "admin", Name: "admin", Admin: true}
	// system acts on schedules.
	system = &Caller{ID: "system", Name: "Stackyard", Admin: true}
)

func newCaller(cat *catalog.Catalog, person store.Person, token store.Token) *Caller {
	isMember := func(group string) bool { return slices.Contains(person.GroupNames, group) }
	caller := &Caller{
		ID: person.ID, Name: person.Name, Admin: person.Admin || slices.ContainsFunc(cat.Admins, isMember),
		Teams: map[string][]catalog.Right{}, Approves: []string{}, token: token,
	}
	for _, team := range cat.Teams {
		for _, group := range person.GroupNames {
			if rights, has := team.Members[group]; has {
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

func (c *Caller) sees(team string) bool {
	_, member := c.Teams[team]
	return c.Admin || member
}

func (c *Caller) may(right catalog.Right, team string) bool {
	return c.Admin || slices.Contains(c.Teams[team], right)
}

func (c *Caller) must(right catalog.Right, team string) error {
	if !c.may(right, team) {
		return forbidden("You do not have the right to %s in team %s. Ask the platform team for it.", right, team)
	}
	return nil
}

func (c *Caller) mustAdminister(action string) error {
	if !c.Admin {
		return forbidden("Only an administrator may %s.", action)
	}
	return nil
}

func (c *Caller) scope() store.Scope {
	return store.Scope{All: c.Admin, Teams: slices.Sorted(maps.Keys(c.Teams))}
}

// seesRun lets a target's approvers see the runs that came to them, and nothing else of other teams.
func (c *Caller) seesRun(r *store.Run, instance *store.Instance) bool {
	return c.sees(instance.Team) || (r.Gated && slices.Contains(c.Approves, instance.Target))
}

// mustDecide checks that the caller is one of those who approve for an instance.
func (c *Caller) mustDecide(cat *catalog.Catalog, instance *store.Instance) error {
	target := cat.Target(instance.Target)
	if target == nil || len(target.Approvers) == 0 {
		return c.must(catalog.Approve, instance.Team)
	}
	if !c.Admin && !slices.Contains(c.Approves, target.Name) {
		return forbidden("Only the approvers of target %s may decide this.", target.Name)
	}
	return nil
}

const (
	signOnPrefix  = "oidc:"
	servicePrefix = "service:"
	madeBy        = " of "
)

// serviceID names the maker too, if that is someone who signs on. Without sign-on, the first administrator's
// services are how colleagues get in.
func (c *Caller) serviceID(token store.Token) string {
	if person := personBehind(c.ID); strings.HasPrefix(person, signOnPrefix) {
		return servicePrefix + token.ID + madeBy + person
	}
	return servicePrefix + token.ID
}

func personBehind(id string) string {
	if _, maker, has := strings.Cut(id, madeBy); has && strings.HasPrefix(id, servicePrefix) {
		return maker
	}
	return id
}

// hadPartIn counts a person and the services whose tokens they made as one.
func (c *Caller) hadPartIn(r *store.Run) bool {
	return slices.ContainsFunc(r.AskerIDs, func(id string) bool { return personBehind(id) == personBehind(c.ID) })
}

func (c *Caller) entry(action, detail string) store.Entry {
	return store.Entry{ActorID: c.ID, Actor: c.Name, Action: action, Detail: detail}
}
