package portal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// Health lists what needs an administrator's attention.
func (p *Portal) Health(ctx context.Context, caller *auth.Caller) (model.Health, error) {
	health := model.Health{Problems: []string{}}
	if err := caller.MustAdminister("see the portal's health"); err != nil {
		return health, err
	}
	if problem := p.options.Catalog.Problem(); problem != "" {
		health.Problems = append(health.Problems, "The catalog's last edit was refused, so the one before it still holds: "+problem)
	}
	for _, template := range p.catalog().Templates {
		if template.Problem != "" {
			health.Problems = append(health.Problems, fmt.Sprintf("Template %s: %s", template.Name, template.Problem))
		}
	}
	stranded, err := p.strandedInstances(ctx)
	if err != nil {
		return health, err
	}
	health.Problems = append(append(health.Problems, p.targetProblems()...), stranded...)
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
	for _, target := range p.catalog().Targets {
		settings := slices.AppendSeq(slices.Collect(maps.Values(target.Env)), maps.Values(target.Parameters))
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
	places, err := p.store.Places(ctx)
	cat := p.catalog()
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

// Vitals are the counts behind the portal's metrics. They name no team, instance or person.
type Vitals struct {
	Instances      []store.Census
	OpenRuns       map[string]int
	Backlogs       []store.Backlog
	CatalogRefused bool
}

// Vitals counts for all replicas.
func (p *Portal) Vitals(ctx context.Context) (vitals Vitals, err error) {
	vitals = Vitals{OpenRuns: map[string]int{}, CatalogRefused: p.options.Catalog.Problem() != ""}
	for _, status := range []string{model.Queued, model.Running, model.AwaitingConfirmation, model.AwaitingApproval} {
		if vitals.OpenRuns[status], err = p.store.CountRuns(ctx, status); err != nil {
			return vitals, err
		}
	}
	if vitals.Instances, err = p.store.Census(ctx, auth.System.Scope()); err != nil {
		return vitals, err
	}
	vitals.Backlogs, err = p.store.Backlogs(ctx)
	return vitals, err
}
