package portal

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// Resource describes one of an instance's resources, by its name or its URN.
func (p *Portal) Resource(ctx context.Context, caller *auth.Caller, name, resource string) (model.InstanceResource, error) {
	instance, err := findVisible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return model.InstanceResource{}, err
	}
	contents, err := p.store.StackContentsOf(ctx, instance.ID)
	if err != nil {
		return model.InstanceResource{}, err
	}
	found, problem := pickResource(contents.Resources, resource)
	if problem != "" {
		return model.InstanceResource{}, model.NotFound("%s", problem)
	}
	return model.InstanceResource{Resource: found, ResourceDetail: contents.Details[found.URN]}, nil
}

// pickResource finds the one resource that has a name or a URN, or says why it cannot.
func pickResource(resources []run.Resource, name string) (_ run.Resource, problem string) {
	found := lo.Filter(resources, func(r run.Resource, _ int) bool { return r.URN == name || r.Name == name })
	switch {
	case len(found) == 1:
		return found[0], ""
	case len(found) > 1:
		return run.Resource{}, fmt.Sprintf("%d resources are called %s. Give one's URN: %s", len(found), name,
			strings.Join(model.Map(found, func(r run.Resource) string { return r.URN }), ", "))
	case len(resources) == 0:
		return run.Resource{}, "The instance has no resources."
	}
	return run.Resource{}, fmt.Sprintf("The instance has no resource %q. It has %s.", name,
		suggest.Among(name, lo.Uniq(model.Map(resources, func(r run.Resource) string { return r.Name }))))
}
