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

const beyondText = "the change goes beyond what was previewed"

// beyondError is a refusal by an operation's bounds.
type beyondError struct {
	excesses []string
	// early means that no step was taken.
	early bool
}

func (e beyondError) Error() string {
	const mostNamed = 10
	text := beyondText + ", so it was stopped"
	if e.early {
		text = beyondText + ", so nothing was done"
	}
	text += ": it would " + strings.Join(e.excesses[:min(len(e.excesses), mostNamed)], ", ")
	if more := len(e.excesses) - mostNamed; more > 0 {
		text += fmt.Sprintf(" and change %d more", more)
	}
	return text + ". A new preview will show what is left to do"
}

// guard keeps the resources outside an operation's removals from being replaced or deleted.
type guard struct {
	// kept is settled before the operation's first step.
	kept map[resource.URN]bool
	// allowed are URNs as results give them, with secrets hidden.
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

func excess(action string, urn resource.URN) string {
	return fmt.Sprintf("%s %s (%s)", action, urn.Name(), urn.Type())
}

func (g *guard) refuse(action string, urn resource.URN) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refused = append(g.refused, excess(action, urn))
	return errors.New(beyondText)
}

// check comes before each step on a self-managed backend.
func (g *guard) check(step deploy.Step) error {
	action := actionOf(step.Op(), step.Old() != nil && step.Old().Delete)
	if (run.Step{Action: action}).Removes() && isReal(step.URN(), step.Res().Custom) && !g.allows(step.URN()) {
		return g.refuse(action, step.URN())
	}
	return g.checkOptions(step.Op(), step.New())
}

// guardedProvider is the guard on Pulumi Cloud, whose client lets no one near the steps.
type guardedProvider struct {
	plugin.Provider
	guard *guard
	// foreseen knows the stored resources that a refresh finds gone, and that are so created and not replaced.
	foreseen *foresight
}

func (p guardedProvider) Create(ctx context.Context, request plugin.CreateRequest) (plugin.CreateResponse, error) {
	if p.guard.kept[request.URN] && p.foreseen.creates[request.URN] == nil {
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

// checkBounds holds an operation to the Spec's bounds or, without any, to the removals of its own preview.
// It refuses the operation whole if it can be seen to go too far, and sets up the guard of its steps.
func (d *deployment) checkBounds(ctx context.Context) error {
	bounds := d.spec.Bounds
	switch {
	case d.previewOnly() || d.spec.Operation == run.Refresh || (bounds == nil && d.spec.Options.SkipPreview):
		return nil
	case bounds == nil:
		d.guard = d.newGuard(lo.Map(lo.Keys(d.foreseen.removals), func(urn resource.URN, _ int) string { return string(urn) }))
		return nil
	}
	d.guard = d.newGuard(bounds.Removals)
	var err error
	if d.guard.plan, err = d.givenPlan(); err != nil || (len(d.guard.kept) == 0 && d.guard.plan.Plan == nil && d.newImporter() == nil) {
		return err
	}
	if err := d.rehearse(ctx); err != nil {
		return err
	}
	var excesses []string
	for _, urn := range slices.Sorted(maps.Keys(d.foreseen.removals)) {
		if !d.guard.allows(urn) {
			excesses = append(excesses, excess(d.foreseen.removals[urn], urn))
		}
	}
	for _, urn := range d.atRisk() {
		if !d.guard.allows(urn) && d.foreseen.removals[urn] == "" {
			excesses = append(excesses, excess("risk", urn))
		}
	}
	if len(excesses) > 0 {
		return beyondError{excesses: excesses, early: true}
	}
	d.guard.checked.Clear()
	return nil
}

func (d *deployment) newGuard(removals []string) *guard {
	g := &guard{kept: map[resource.URN]bool{}, allowed: map[string]bool{}}
	for _, urn := range removals {
		g.allowed[urn] = true
	}
	for _, state := range d.stored.Resources {
		if isReal(state.URN, state.Custom) && !state.External && !g.allows(state.URN) {
			g.kept[state.URN] = true
		}
	}
	return g
}

// rehearse previews the operation out of sight, and leaves no trace of that in the result.
func (d *deployment) rehearse(ctx context.Context) error {
	defer func() { d.result.Changes, d.result.Steps, d.result.Permalink = nil, nil, "" }()
	_, err := d.apply(ctx, pass{dryRun: true, rehearsal: true})
	return err
}

// beyond gives the error of a run of the engine that its bounds stopped, or nil.
func (d *deployment) beyond(how pass) error {
	if d.guard == nil {
		return nil
	}
	d.guard.mu.Lock()
	defer d.guard.mu.Unlock()
	if len(d.guard.refused) == 0 {
		return nil
	}
	d.causes = slices.DeleteFunc(d.causes, func(cause string) bool { return how.dryRun || strings.Contains(cause, beyondText) })
	return beyondError{excesses: lo.Uniq(d.guard.refused), early: how.dryRun}
}
