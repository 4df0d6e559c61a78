package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// Fleet counts the instances that the caller may see.
func (s *Service) Fleet(ctx context.Context, caller *auth.Caller) (model.Fleet, error) {
	rows, err := s.store.CountByVersion(ctx, caller.Scope())
	if err != nil {
		return model.Fleet{}, err
	}
	fleet, cat := model.Fleet{Templates: []model.FleetTemplate{}}, s.portal.Catalog()
	templateOf := func(name string) *catalog.Template { return cmp.Or(cat.Template(name), &catalog.Template{}) }
	for i, row := range rows {
		template := templateOf(row.Template)
		if i == 0 || row.Template != rows[i-1].Template {
			latest, _ := template.Latest()
			fleet.Templates = append(fleet.Templates, model.FleetTemplate{Name: row.Template, Latest: latest.Name})
		}
		group := &fleet.Templates[len(fleet.Templates)-1]
		if len(group.Versions) == 0 || row.Version != rows[i-1].Version {
			version, _ := template.Version(row.Version)
			group.Versions = append(group.Versions, model.FleetVersion{Version: row.Version, Deprecated: version.Deprecated})
		}
		counts := model.Counts{
			Instances: row.Count, Drifted: row.Drifted, Expiring: row.Expiring,
			NeedRepair: row.NeedRepair, Unchecked: row.Unchecked, SettingsChanged: row.SettingsChanged,
		}
		if row.Status == model.InstanceFailed {
			counts.Failed = row.Count
		}
		if _, behind := template.Newer(row.Version); behind && row.Status != model.InstanceDraft {
			counts.Behind = row.Count
		}
		fleet.Add(counts)
		group.Add(counts)
		group.Versions[len(group.Versions)-1].Add(counts)
	}
	for _, group := range fleet.Templates {
		known := templateOf(group.Name).Versions
		// A version that the catalog no longer lists has the index -1, which sorts last as a uint.
		rank := func(v model.FleetVersion) uint {
			return uint(slices.IndexFunc(known, func(k catalog.Version) bool { return k.Name == v.Version }))
		}
		slices.SortStableFunc(group.Versions, func(a, b model.FleetVersion) int { return cmp.Compare(rank(a), rank(b)) })
	}
	if fleet.Quotas, err = s.portal.Quotas(ctx, caller); err != nil || !caller.Admin {
		return fleet, err
	}
	return fleet, s.addOpenRollouts(ctx, fleet.Templates)
}

func (s *Service) addOpenRollouts(ctx context.Context, templates []model.FleetTemplate) error {
	open, err := s.store.Rollouts(ctx, store.EveryRow, model.OpenRollouts...)
	for _, rollout := range open {
		if i := slices.IndexFunc(templates, func(t model.FleetTemplate) bool { return t.Name == rollout.Template }); i >= 0 {
			view, err := viewRollout(ctx, s.store.Reader, &rollout)
			if err != nil {
				return err
			}
			templates[i].Rollouts = append(templates[i].Rollouts, view)
		}
	}
	return err
}
