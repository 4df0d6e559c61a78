package portal

import (
	"cmp"
	"context"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// Copy returns the values for creating a copy of an instance, with the same version, team and target unless the query
// names others. It leaves out secrets, links, and the values that the catalog fixes on either target.
func (p *Portal) Copy(ctx context.Context, caller *auth.Caller, name string, query model.TemplateQuery) (copied model.Copy, err error) {
	instance, err := findVisible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return copied, err
	}
	s, err := p.startingPointOf(ctx, p.store.Reader, instance, 0)
	if err != nil {
		return copied, err
	}
	own, _, err := p.formOf(ctx, p.store.Reader, p.Catalog(), instance, s.base, s.releaseID)
	if err != nil {
		return copied, err
	}
	detail, err := p.Template(ctx, caller, instance.Template, model.TemplateQuery{
		Version: cmp.Or(query.Version, s.version), Team: cmp.Or(query.Team, instance.Team), Target: cmp.Or(query.Target, instance.Target),
	})
	copied = model.Copy{
		Template: instance.Template, Version: detail.Version, Team: cmp.Or(query.Team, detail.Team), Target: cmp.Or(query.Target, detail.Target),
		Parameters: map[string]string{}, Secrets: []string{}, Links: []string{},
	}
	for _, field := range catalog.ApplicableFields(detail.Fields, func(field catalog.Field) string { return s.values[field.Key].Text }) {
		_, isFixed := own.Fixed[field.Key]
		_, isLinked := s.links[field.Key]
		switch value := s.values[field.Key]; {
		case isFixed || value.Text == "":
		case field.Link != nil:
			if isLinked || value.Text != field.Default {
				copied.Links = append(copied.Links, field.Key)
			}
		case value.Secret || field.Secret:
			copied.Secrets = append(copied.Secrets, field.Key)
		default:
			copied.Parameters[field.Key] = value.Text
		}
	}
	return copied, err
}
