package portal

import (
	"cmp"
	"context"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
)

// Counts are of live instances.
type Counts struct {
	Instances int `json:"instances"`
	Failed    int `json:"failed"`
	Drifted   int `json:"drifted"`
	Expiring  int `json:"expiring"`
	// Behind have a newer version to go to.
	Behind int `json:"behind"`
}

// Fleet is the caller's teams' instances by template and version.
type Fleet struct {
	Counts
	Templates []FleetTemplate `json:"templates"`
}

// FleetTemplate is the instances of one template.
type FleetTemplate struct {
	Name   string `json:"name"`
	Latest string `json:"latest,omitempty" doc:"Absent if the template has left the catalog"`
	Counts
	Versions []FleetVersion `json:"versions" doc:"Newest first"`
}

// FleetVersion is the instances of one version.
type FleetVersion struct {
	Version    string `json:"version"`
	Deprecated bool   `json:"deprecated,omitempty"`
	Counts
}

func (c *Counts) add(other Counts) {
	c.Instances += other.Instances
	c.Failed += other.Failed
	c.Drifted += other.Drifted
	c.Expiring += other.Expiring
	c.Behind += other.Behind
}

// Fleet counts the instances that the caller may see.
func (p *Portal) Fleet(ctx context.Context, caller *Caller) (Fleet, error) {
	rows, err := p.store.Census(ctx, caller.scope())
	fleet, cat := Fleet{Templates: []FleetTemplate{}}, p.catalog()
	templateOf := func(name string) *catalog.Template { return cmp.Or(cat.Template(name), &catalog.Template{}) }
	for i, row := range rows {
		template := templateOf(row.Template)
		if i == 0 || row.Template != rows[i-1].Template {
			latest, _ := template.Latest()
			fleet.Templates = append(fleet.Templates, FleetTemplate{Name: row.Template, Latest: latest.Name})
		}
		group := &fleet.Templates[len(fleet.Templates)-1]
		if len(group.Versions) == 0 || row.Version != rows[i-1].Version {
			version, _ := template.Version(row.Version)
			group.Versions = append(group.Versions, FleetVersion{Version: row.Version, Deprecated: version.Deprecated})
		}
		counts := Counts{Instances: row.Count, Drifted: row.Drifted, Expiring: row.Expiring}
		if row.Status == Failed {
			counts.Failed = row.Count
		}
		if _, behind := template.Newer(row.Version); behind && row.Status != Draft {
			counts.Behind = row.Count
		}
		fleet.add(counts)
		group.add(counts)
		group.Versions[len(group.Versions)-1].add(counts)
	}
	for _, group := range fleet.Templates {
		known := templateOf(group.Name).Versions
		// One that the catalog no longer lists goes last.
		rank := func(v FleetVersion) uint {
			return uint(slices.IndexFunc(known, func(k catalog.Version) bool { return k.Name == v.Version }))
		}
		slices.SortStableFunc(group.Versions, func(a, b FleetVersion) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return fleet, err
}
