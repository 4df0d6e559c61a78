package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

const outOfBoundsText = "the change goes beyond what was previewed"

// outOfBoundsError means that an operation would do more than was previewed or approved.
type outOfBoundsError struct {
	violations []string
	// early means that no step was taken.
	early bool
}

func (e outOfBoundsError) Error() string {
	const mostNamed = 10
	text := outOfBoundsText + ", so it was stopped"
	if e.early {
		text = outOfBoundsText + ", so nothing was done"
	}
	text += ": it would " + strings.Join(e.violations[:min(len(e.violations), mostNamed)], ", ")
	if more := len(e.violations) - mostNamed; more > 0 {
		text += fmt.Sprintf(" and change %d more", more)
	}
	return text + ". A new preview will show what is left to do"
}

// guard refuses the steps that an operation's bounds do not allow: other removals, and departures from its plan.
type guard struct {
	// mustStay has the real resources that may not be removed. It does not change once the steps begin.
	mustStay map[resource.URN]bool
	// allowed has the URNs that may be removed. They may come from a result, and so have secrets masked.
	allowed map[string]bool
	plan    plan
	// checked has the URNs whose inputs have been compared with the plan.
	checked sync.Map

	mu      sync.Mutex
	refused []string
}

func (g *guard) allows(urn resource.URN) bool {
	return g.allowed[string(urn)] || g.allowed[secrecy.Mask(string(urn))]
}

func violation(action string, urn resource.URN) string {
	return fmt.Sprintf("%s %s (%s)", action, urn.Name(), urn.Type())
}

func (g *guard) refuse(action string, urn resource.URN) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refused = append(g.refused, violation(action, urn))
	return errors.New(outOfBoundsText)
}

// check is called before each step on a self-managed backend.
func (g *guard) check(step deploy.Step) error {
	action := actionOf(step.Op(), step.Old() != nil && step.Old().Delete)
	if (run.Step{Action: action}).Removes() && isReal(step.URN(), step.Res().Custom) && !g.allows(step.URN()) {
		return g.refuse(action, step.URN())
	}
	return g.checkOptions(step.Op(), step.New())
}

// guardedProvider applies the guard on Pulumi Cloud, whose client offers no hook before a step.
type guardedProvider struct {
	plugin.Provider
	guard *guard
	// lastPreview tells a replacement from the create of a stored resource that a refresh found gone.
	lastPreview *previewSummary
}

func (p guardedProvider) Create(ctx context.Context, request plugin.CreateRequest) (plugin.CreateResponse, error) {
	if p.guard.mustStay[request.URN] && p.lastPreview.creates[request.URN] == nil {
		return plugin.CreateResponse{}, p.guard.refuse(run.ActionReplace, request.URN)
	}
	return p.Provider.Create(ctx, request)
}

func (p guardedProvider) Delete(ctx context.Context, request plugin.DeleteRequest) (plugin.DeleteResponse, error) {
	if !p.guard.allows(request.URN) {
		return plugin.DeleteResponse{}, p.guard.refuse(run.ActionDelete, request.URN)
	}
	return p.Provider.Delete(ctx, request)
}

// checkBounds sets up the guard from the Spec's bounds or, without any, from the removals of the operation's own
// preview. If a hidden preview shows that the bounds would be exceeded, it refuses the operation before its first step.
func (d *deployment) checkBounds(ctx context.Context) error {
	bounds := d.spec.Bounds
	switch {
	case d.previewOnly() || d.spec.Operation == run.Refresh || (bounds == nil && d.spec.Options.SkipPreview):
		return nil
	case bounds == nil:
		d.guard = d.newGuard(lo.Map(lo.Keys(d.lastPreview.removals), func(urn resource.URN, _ int) string { return string(urn) }))
		return nil
	}
	d.guard = d.newGuard(bounds.Removals)
	var err error
	if d.guard.plan, err = d.givenPlan(); err != nil || (len(d.guard.mustStay) == 0 && d.guard.plan.Plan == nil && d.newImporter() == nil) {
		return err
	}
	if err := d.previewHidden(ctx); err != nil {
		return err
	}
	var violations []string
	for _, urn := range slices.Sorted(maps.Keys(d.lastPreview.removals)) {
		if !d.guard.allows(urn) {
			violations = append(violations, violation(d.lastPreview.removals[urn], urn))
		}
	}
	for _, urn := range d.atRisk() {
		if !d.guard.allows(urn) && d.lastPreview.removals[urn] == "" {
			violations = append(violations, violation("risk", urn))
		}
	}
	if len(violations) > 0 {
		return outOfBoundsError{violations: violations, early: true}
	}
	d.guard.checked.Clear()
	return nil
}

func (d *deployment) newGuard(removals []string) *guard {
	g := &guard{mustStay: map[resource.URN]bool{}, allowed: map[string]bool{}}
	for _, urn := range removals {
		g.allowed[urn] = true
	}
	for _, state := range d.stored.Resources {
		if isReal(state.URN, state.Custom) && !state.External && !g.allows(state.URN) {
			g.mustStay[state.URN] = true
		}
	}
	return g
}

// previewHidden previews the operation without showing it, and leaves no trace of that in the result.
func (d *deployment) previewHidden(ctx context.Context) error {
	defer func() { d.result.Changes, d.result.Steps, d.result.Permalink = nil, nil, "" }()
	_, err := d.apply(ctx, passOptions{dryRun: true, hidden: true})
	return err
}

// boundsError returns the error of a pass in which the guard refused a step, or nil.
func (d *deployment) boundsError(pass passOptions) error {
	if d.guard == nil {
		return nil
	}
	d.guard.mu.Lock()
	defer d.guard.mu.Unlock()
	if len(d.guard.refused) == 0 {
		return nil
	}
	d.causes = slices.DeleteFunc(d.causes, func(cause string) bool { return pass.dryRun || strings.Contains(cause, outOfBoundsText) })
	return outOfBoundsError{violations: lo.Uniq(d.guard.refused), early: pass.dryRun}
}
