package portal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// Health lists what needs an administrator's attention.
func (p *Portal) Health(ctx context.Context, caller *auth.Caller) (model.Health, error) {
	health := model.Health{Problems: []string{}}
	if err := caller.RequireAdmin("see the portal's health"); err != nil {
		return health, err
	}
	if problem := p.options.Catalog.Problem(); problem != "" {
		health.Problems = append(health.Problems, "The catalog's last edit was refused, so the one before it still holds: "+problem)
	}
	for _, template := range p.Catalog().Templates {
		if template.Problem != "" {
			health.Problems = append(health.Problems, fmt.Sprintf("Template %s: %s", template.Name, template.Problem))
		}
		for _, version := range template.Unreadable {
			health.Problems = append(health.Problems, fmt.Sprintf("Version %s of template %s is not offered, as it cannot be read: %s", version.Name, template.Name, version.Problem))
		}
	}
	troubled, err := p.troubledInstances(ctx)
	if err != nil {
		return health, err
	}
	stranded, err := p.strandedInstances(ctx)
	if err != nil {
		return health, err
	}
	health.Problems = append(health.Problems, slices.Concat(p.targetProblems(), stranded, troubled)...)
	if err := checkKeys(ctx, p.store, p.options.Keys); errors.Is(err, errKeyNotGiven) {
		health.Problems = append(health.Problems, "Some instances cannot be opened: "+err.Error()+", and restart the server.")
	} else if err != nil {
		return health, err
	}
	backlogs, err := p.store.Backlogs(ctx)
	for _, backlog := range backlogs {
		if backlog.Problem != "" {
			health.Problems = append(health.Problems, fmt.Sprintf("%s is held up, with %d waiting: %s", backlog.Queue, backlog.Count, backlog.Problem))
		}
	}
	return health, err
}

func (p *Portal) targetProblems() (found []string) {
	_, runsHere := p.options.Runners.(process.Runners)
	for _, target := range p.Catalog().Targets {
		settings := targetSettings(target)
		if target.Backend != nil {
			settings = append(settings, *target.Backend)
		}
		for _, setting := range settings {
			if _, err := setting.Resolve(); err != nil {
				found = append(found, fmt.Sprintf("Target %s: %v", target.Name, err))
			}
		}
		for _, pack := range target.PolicyPacks {
			if _, err := os.Stat(pack.Path); err != nil && runsHere {
				found = append(found, fmt.Sprintf("Target %s: its policy pack cannot be read: %v", target.Name, err))
			}
		}
	}
	slices.Sort(found)
	return found
}

func (p *Portal) strandedInstances(ctx context.Context) (found []string, err error) {
	places, err := p.store.CountByTeamAndTarget(ctx)
	cat := p.Catalog()
	for _, place := range places {
		if cat.Team(place.Team) == nil {
			found = append(found, fmt.Sprintf("Team %s has left the catalog, but still owns instances on %s (%d). Transfer them, or put it back.",
				place.Team, place.Target, place.Count))
		}
		if cat.Target(place.Target) == nil {
			found = append(found, fmt.Sprintf("Target %s has left the catalog, but still has instances of team %s (%d). They cannot be run until `targets` has `- name: %[1]s`.",
				place.Target, place.Team, place.Count))
		}
	}
	return found, err
}

// troubledInstances describes the instances that need a repair, and those whose drift checks fail.
func (p *Portal) troubledInstances(ctx context.Context) (found []string, err error) {
	for _, trouble := range []struct {
		needs  model.Attention
		format string
	}{
		{model.NeedsRepair, "A create was interrupted in %s, so a resource may exist outside the state. Nothing can be deployed or destroyed there until an administrator repairs it."},
		{model.NeedsCheck, "The last drift check failed for %s, so drift there would go unseen. The check's run says why."},
	} {
		rows, err := p.store.InstanceRows(ctx, store.InstanceFilter{Scope: auth.System.Scope(), Needs: trouble.needs}, store.EveryRow)
		if err != nil {
			return nil, err
		} else if len(rows) > 0 {
			found = append(found, fmt.Sprintf(trouble.format, suggest.Some(model.Map(rows, func(i store.InstanceRow) string { return i.Name }), maxNamesInMessage)))
		}
	}
	return found, nil
}

// Stats are the counts behind the portal's metrics. They name no team, instance or person.
type Stats struct {
	Instances      []store.VersionCount
	OpenRuns       map[model.RunStatus]int
	Backlogs       []store.Backlog
	CatalogRefused bool
}

// Stats reads the counts from the database, so they cover all replicas.
func (p *Portal) Stats(ctx context.Context) (stats Stats, err error) {
	stats = Stats{OpenRuns: map[model.RunStatus]int{}, CatalogRefused: p.options.Catalog.Problem() != ""}
	for _, status := range openStatuses {
		if stats.OpenRuns[status], err = p.store.CountRuns(ctx, status); err != nil {
			return stats, err
		}
	}
	if stats.Instances, err = p.store.CountByVersion(ctx, auth.System.Scope()); err != nil {
		return stats, err
	}
	stats.Backlogs, err = p.store.Backlogs(ctx)
	return stats, err
}
