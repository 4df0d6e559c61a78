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

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

const beyondText = "the change goes beyond what was previewed"

// beyondError is a refusal by a Spec's bounds. Without excesses, the plan refused, and the engine has said why.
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
	if len(e.excesses) == 0 {
		return text
	}
	text += ": it would " + strings.Join(e.excesses[:min(len(e.excesses), mostNamed)], ", ")
	if more := len(e.excesses) - mostNamed; more > 0 {
		text += fmt.Sprintf(" and change %d more", more)
	}
	return text
}

// guard keeps the resources outside a Spec's removals from being replaced or deleted.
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
	if option := g.plan.unplannedOption(step); option != "" {
		return g.refuse("change the option "+option+" of", step.URN())
	}
	return nil
}

// guardedProvider is the guard on Pulumi Cloud, whose client lets no one near the steps.
type guardedProvider struct {
	plugin.Provider
	guard *guard
}

func (p guardedProvider) Create(ctx context.Context, request plugin.CreateRequest) (plugin.CreateResponse, error) {
	if p.guard.kept[request.URN] {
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

// checkBounds refuses an operation whole if it can be seen to go too far, and sets up the guard of its steps.
func (d *deployment) checkBounds(ctx context.Context) error {
	if d.spec.Bounds == nil || d.previewOnly() || d.spec.Operation == run.Refresh {
		return nil
	}
	given, err := d.givenPlan()
	if err != nil {
		return err
	}
	g := &guard{plan: given, kept: map[resource.URN]bool{}, allowed: map[string]bool{}}
	for _, urn := range d.spec.Bounds.Removals {
		g.allowed[urn] = true
	}
	for _, state := range d.stored.Resources {
		if isReal(state.URN, state.Custom) && !state.External && !g.allows(state.URN) {
			g.kept[state.URN] = true
		}
	}
	if len(g.kept) > 0 || d.hasPlan() {
		if err := d.rehearse(ctx, g); err != nil {
			return err
		}
	}
	d.guard = g
	return nil
}

// rehearse previews the operation, and leaves no trace of that in the result.
func (d *deployment) rehearse(ctx context.Context, g *guard) error {
	defer func() { d.result.Changes, d.result.Steps, d.result.Permalink = nil, nil, "" }()
	done, err := d.apply(ctx, pass{dryRun: true, rehearsal: true, planned: true})
	if _, beyond := errors.AsType[beyondError](err); beyond {
		// The engine stops at the first excess, and does not always name it.
		causes := d.causes
		var freeErr error
		if done, freeErr = d.apply(ctx, pass{dryRun: true, rehearsal: true}); freeErr != nil {
			d.causes = causes
			return beyondError{early: true}
		}
		d.causes, err = causes, beyondError{early: true}
	} else if err != nil {
		return err
	}
	var excesses []string
	for _, urn := range slices.Sorted(maps.Keys(done.index)) {
		switch step := done.steps[done.index[urn]]; {
		case step.Removes() && done.real[urn] && !g.allows(urn):
			excesses = append(excesses, excess(step.Action, urn))
		case step.Action == run.ActionCreate:
			// The update's own refresh will find it gone.
			delete(g.kept, urn)
		}
	}
	if len(excesses) > 0 {
		d.causes = nil
		return beyondError{excesses: excesses, early: true}
	}
	return err
}

// beyond gives the error of a run of the engine that its bounds stopped, or nil.
func (d *deployment) beyond() error {
	if d.guard != nil {
		d.guard.mu.Lock()
		defer d.guard.mu.Unlock()
		if len(d.guard.refused) > 0 {
			d.causes = slices.DeleteFunc(d.causes, func(cause string) bool { return strings.Contains(cause, beyondText) })
			return beyondError{excesses: slices.Clone(d.guard.refused)}
		}
	}
	if d.hasPlan() && slices.ContainsFunc(d.causes, isViolation) {
		return beyondError{}
	}
	return nil
}
