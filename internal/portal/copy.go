package portal

import (
	"cmp"
	"context"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// Copy fills in an order from an instance, for its own version, team and target unless the query names others.
// It leaves out secrets, links, and what the catalog fixes on either target.
func (p *Portal) Copy(ctx context.Context, caller *auth.Caller, name string, query model.TemplateQuery) (order model.Copy, err error) {
	instance, err := visible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return order, err
	}
	s, err := p.startOf(ctx, p.store.Reader, instance, 0)
	if err != nil {
		return order, err
	}
	own, _, err := p.formOf(ctx, p.store.Reader, p.Catalog(), instance, s.base, s.releaseID)
	if err != nil {
		return order, err
	}
	detail, err := p.Template(ctx, caller, instance.Template, model.TemplateQuery{
		Version: cmp.Or(query.Version, s.version), Team: cmp.Or(query.Team, instance.Team), Target: cmp.Or(query.Target, instance.Target),
	})
	order = model.Copy{
		Template: instance.Template, Version: detail.Version, Team: cmp.Or(query.Team, detail.Team), Target: cmp.Or(query.Target, detail.Target),
		Parameters: map[string]string{}, Secrets: []string{}, Links: []string{},
	}
	for _, field := range catalog.Applying(detail.Fields, func(field catalog.Field) string { return s.values[field.Key].Text }) {
		_, isFixed := own.Fixed[field.Key]
		_, isLinked := s.links[field.Key]
		switch value := s.values[field.Key]; {
		case isFixed || value.Text == "":
		case field.Link != nil:
			if isLinked || value.Text != field.Default {
				order.Links = append(order.Links, field.Key)
			}
		case value.Secret || field.Secret:
			order.Secrets = append(order.Secrets, field.Key)
		default:
			order.Parameters[field.Key] = value.Text
		}
	}
	return order, err
}
