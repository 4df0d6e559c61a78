package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/display"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/autonaming"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// plannedProvider holds an update and its hidden preview to their plan. The engine's own check would wrongly stop an
// update halfway when an unknown value turns out to be secret, or when a sub-program runs that could not be previewed.
type plannedProvider struct {
	plugin.Provider
	guard *guard
}

// Check is the first call that a provider gets for a resource, so a refusal here comes before its step.
func (p plannedProvider) Check(ctx context.Context, request plugin.CheckRequest) (plugin.CheckResponse, error) {
	urn, given := request.URN, p.guard.plan
	planned := given.ResourcePlans[urn]
	if given.exempts(urn) {
		return p.Provider.Check(ctx, request)
	}
	if planned == nil {
		return plugin.CheckResponse{}, p.guard.refuse(run.ActionCreate, urn)
	}
	request.RandomSeed = given.seed(urn, request.RandomSeed)
	response, err := p.Provider.Check(ctx, request)
	if err == nil && len(response.Failures) == 0 {
		err = p.guard.checkInputs(urn, planned, request.OldInputs, request.NewInputs, response.Properties)
	}
	return response, err
}

// CheckConfig holds a provider's own settings to the plan. A provider that the plan lacks is allowed, since it may only
// serve function calls.
func (p plannedProvider) CheckConfig(ctx context.Context, request plugin.CheckConfigRequest) (plugin.CheckConfigResponse, error) {
	response, err := p.Provider.CheckConfig(ctx, request)
	if planned := p.guard.plan.ResourcePlans[request.URN]; planned != nil && err == nil && len(response.Failures) == 0 {
		// The engine puts back a version that the provider has dropped.
		checked := response.Properties.Set("version", request.News.Get("version"))
		err = p.guard.checkInputs(request.URN, planned, request.Olds, request.News, checked)
	}
	return response, err
}

// checkInputs refuses a resource's inputs unless they match the plan, either as the provider checked them or as they
// were given. A plan has them as given if the provider's own settings were unknown.
func (g *guard) checkInputs(urn resource.URN, planned *deploy.ResourcePlan, olds, given, checked property.Map) error {
	// A replacement is checked a second time, without its old inputs, and the plan describes only the first.
	if _, again := g.checked.LoadOrStore(urn, true); again {
		return nil
	}
	if name := unplannedInput(planned, olds, checked); name != "" && unplannedInput(planned, olds, given) != "" {
		return g.refuse("change the property "+name+" of", urn)
	}
	return nil
}

// checkOptions refuses a step that gives its resource an option other than the planned one.
func (g *guard) checkOptions(op display.StepOp, state *pkgresource.State) error {
	if g.plan.Plan == nil || state == nil || state.External || op == deploy.OpRefresh {
		return nil
	}
	switch planned := g.plan.ResourcePlans[state.URN]; {
	case planned == nil || planned.Goal == nil:
	case providerOf(planned.Goal.Provider) != providerOf(state.Provider):
		return g.refuse("change the option provider of", state.URN)
	case (op == deploy.OpCreate || op == deploy.OpImport) && planned.Goal.ID != state.ImportID && !g.plan.exempts(state.URN):
		return g.refuse(actionOf(op, false), state.URN)
	case planned.Goal.Protect != state.Protect:
		return g.refuse("change the option protect of", state.URN)
	}
	return nil
}

// unplannedInput names an input whose value is not the planned one, or gives "". A planned unknown admits any value.
func unplannedInput(planned *deploy.ResourcePlan, olds, news property.Map) string {
	// A deletion has no planned inputs. A delete-before-replace has them, but not as a change of the old inputs, and
	// may turn out not to be needed.
	if planned.Goal == nil || (slices.Index(planned.Ops, deploy.OpDeleteReplaced) == 0 && olds.Len() > 0) {
		return ""
	}
	if planned.Goal.ID != "" {
		// If its provider's settings were unknown, the preview of an import read nothing, and so could not plan to drop
		// old inputs.
		olds = property.NewMap(lo.PickByKeys(olds.AsMap(), lo.Keys(news.AsMap())))
	}
	diff := planned.Goal.InputDiff
	expected := lo.Assign(olds.Delete(diff.Deletes...).AsMap(), diff.Adds.AsMap(), diff.Updates.AsMap())
	for _, name := range differingKeys(expected, news.AsMap()) {
		// Providers keep notes of their own under names that start with _.
		if !strings.HasPrefix(name, "_") {
			return name
		}
	}
	return ""
}

// differingKeys takes an absent value for a null, as the engine's diff does.
func differingKeys(expected, actual map[string]property.Value) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(lo.Assign(expected, actual))), func(key string) bool {
		return isSameValue(expected[key], actual[key])
	})
}

// isSameValue ignores secrecy.
func isSameValue(expected, actual property.Value) bool {
	switch {
	case expected.IsComputed():
		return true
	case expected.IsMap() && actual.IsMap():
		return len(differingKeys(expected.AsMap().AsMap(), actual.AsMap().AsMap())) == 0
	case expected.IsArray() && actual.IsArray():
		return slices.EqualFunc(expected.AsArray().AsSlice(), actual.AsArray().AsSlice(), isSameValue)
	}
	return expected.WithSecret(false).Equals(actual.WithSecret(false), property.EqualRelaxComputed)
}

// plannedNamer gives each resource the random name that its preview showed.
type plannedNamer struct {
	autonaming.Autonamer
	plan plan
}

func (n plannedNamer) AutonamingForResource(urn resource.URN, seed []byte) (*plugin.AutonamingOptions, bool) {
	return n.Autonamer.AutonamingForResource(urn, n.plan.seed(urn, seed))
}
