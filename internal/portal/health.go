package portal

import (
	"context"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// Health is what an administrator should know of the portal itself.
type Health struct {
	Problems []string `json:"problems" doc:"A refused edit of the catalog, unreadable sources, and deliveries that are held up"`
}

// Health lists what needs an administrator's attention.
func (p *Portal) Health(ctx context.Context, caller *Caller) (Health, error) {
	health := Health{Problems: []string{}}
	if err := caller.mustAdminister("see the portal's health"); err != nil {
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
	backlogs, err := p.store.Backlogs(ctx)
	for _, backlog := range backlogs {
		if backlog.Problem != "" {
			health.Problems = append(health.Problems, fmt.Sprintf("%s is held up, with %d waiting: %s", backlog.Queue, backlog.Count, backlog.Problem))
		}
	}
	return health, err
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
	for _, status := range []string{Queued, Running, AwaitingConfirmation, AwaitingApproval} {
		if vitals.OpenRuns[status], err = p.store.CountRuns(ctx, status); err != nil {
			return vitals, err
		}
	}
	if vitals.Instances, err = p.store.Census(ctx, system.scope()); err != nil {
		return vitals, err
	}
	vitals.Backlogs, err = p.store.Backlogs(ctx)
	return vitals, err
}
