package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// blindSpot is a program that a preview could not run.
type blindSpot struct {
	// program is the URN of its component, or empty for the root.
	program resource.URN
	why     string
	// atRisk are its existing resources, which the update may replace or delete.
	atRisk []resource.URN
}

// hasUnknownConfig reports whether the program of a resource does. With no URN, that is the root.
func (d *deployment) hasUnknownConfig(urn resource.URN) bool {
	if component.ScopeOf(urn) != "" {
		return d.hosts.Resolver.HasUnknownConfig(urn)
	}
	return lo.SomeBy(lo.Values(d.spec.Config), func(value run.Value) bool { return value.Unknown })
}

// diffingProvider notes what a provider cannot compare, since its own settings are unknown. The engine takes that for an update.
type diffingProvider struct {
	plugin.Provider
	foreseen         *foresight
	hasUnknownConfig func(resource.URN) bool
}

func (p diffingProvider) Diff(ctx context.Context, request plugin.DiffRequest) (plugin.DiffResponse, error) {
	response, err := p.Provider.Diff(ctx, request)
	_, unavailable := errors.AsType[plugin.DiffUnavailableError](err)
	if unavailable {
		p.foreseen.unchecked.urns.Store(request.URN, true)
	}
	if unavailable && p.hasUnknownConfig(request.URN) {
		// The old inputs have the provider's defaults, which it cannot add now.
		for name, value := range request.NewInputs.All() {
			if value.HasComputed() || !isSameValue(value, request.OldInputs.Get(name)) {
				p.foreseen.undiffed.Store(request.URN, true)
			}
		}
	}
	return response, err
}

func (d *deployment) blindSpots() (spots []blindSpot) {
	if !d.deploysProgram() {
		return nil
	}
	f, byScope := d.foreseen, map[resource.URN]blindSpot{}
	for key := range f.undiffed.Range {
		urn := key.(resource.URN)
		scope, _ := lo.Find(f.parents.ancestors(urn), component.IsScope)
		byScope[scope] = blindSpot{
			why:    "the settings of a provider are not known yet, so it cannot tell what it would replace",
			atRisk: append(byScope[scope].atRisk, urn),
		}
	}
	for key, why := range f.unpreviewed.Range {
		scope := key.(resource.URN)
		atRisk := lo.Filter(lo.Keys(f.existing), func(urn resource.URN, _ int) bool { return slices.Contains(f.parents.ancestors(urn), scope) })
		// A preview that ends in the root program has no step for the rest.
		for _, stored := range d.stored.Resources {
			if scope == "" && isReal(stored.URN, stored.Custom) && !stored.External {
				atRisk = append(atRisk, stored.URN)
			}
		}
		byScope[scope] = blindSpot{why: secrecy.Mask(why.(string)), atRisk: atRisk}
	}
	for _, scope := range slices.Sorted(maps.Keys(byScope)) {
		spot := byScope[scope]
		spots = append(spots, blindSpot{program: f.parents[scope], why: spot.why, atRisk: slices.Sorted(slices.Values(spot.atRisk))})
	}
	return spots
}

func (d *deployment) atRisk() []resource.URN {
	return lo.Uniq(lo.FlatMap(d.blindSpots(), func(spot blindSpot, _ int) []resource.URN { return spot.atRisk }))
}

// reportBlindSpots puts them into a preview's result. As steps, the resources at risk are approved with the rest.
func (d *deployment) reportBlindSpots() {
	result, parents := &d.result, lo.Assign(familyOf(d.stored), d.foreseen.parents)
	stepOf := func(urn resource.URN) int {
		return slices.IndexFunc(result.Steps, func(step run.Step) bool { return step.URN == secrecy.Mask(string(urn)) })
	}
	for _, spot := range d.blindSpots() {
		reported := run.Unpreviewed{Program: d.nameOf(spot), Why: spot.why, AtRisk: []string{}}
		if i := stepOf(spot.program); i >= 0 {
			result.Steps[i].Unpreviewed = true
		}
		for _, urn := range spot.atRisk {
			reported.AtRisk = append(reported.AtRisk, secrecy.Mask(string(urn)))
			if i := stepOf(urn); i < 0 && d.spec.Report.Steps {
				result.Steps = append(result.Steps, run.Step{Resource: parents.describe(urn, ""), Action: run.ActionRisk})
			} else if i >= 0 && !result.Steps[i].Removes() {
				result.Steps[i].Action = run.ActionRisk
			}
		}
		result.Unpreviewed = append(result.Unpreviewed, reported)
	}
}

func (d *deployment) nameOf(spot blindSpot) string {
	if spot.program == "" {
		return d.stack.Name.Project
	}
	return secrecy.Mask(spot.program.Name())
}

// checkUnpreviewed comes between a preview and its approval. The guard would stop a removal in a blind spot halfway
// through the update, and half of a password's rotation is an outage. So it is accepted now, or nothing is done.
func (d *deployment) checkUnpreviewed() error {
	// Two placeholders may agree where the real value would not. This is the way past the guard for that too.
	for urn := range d.foreseen.existing {
		if d.spec.Options.AllowUnpreviewed && d.hasUnknownConfig(urn) {
			d.foreseen.removals[urn] = run.ActionRisk
		}
	}
	var lines []string
	for _, spot := range d.blindSpots() {
		names := lo.Map(spot.atRisk, func(urn resource.URN, _ int) string { return fmt.Sprintf("%s (%s)", urn.Name(), urn.Type()) })
		if text := fmt.Sprintf("%s could not be previewed: %s", d.nameOf(spot), spot.why); len(names) > 0 {
			lines = append(lines, text+". The update may replace or delete its "+suggest.Some(names, 20))
		} else if spot.program == "" {
			d.warnf("%s", text)
		}
	}
	text, options := secrecy.Mask(strings.Join(lines, "; ")), d.spec.Options
	switch {
	case text == "":
		return nil
	case d.previewOnly(), options.AllowUnpreviewed, d.console.Prompter != nil && !options.Approved:
		d.warnf("%s", text)
		for _, urn := range d.atRisk() {
			// A resource that goes in the update that renames its program is deleted under its former URN.
			d.foreseen.removals[urn], d.foreseen.removals[d.foreseen.existing[urn]] = run.ActionRisk, run.ActionRisk
		}
		return nil
	case options.Unattended:
		return fmt.Errorf("nothing was done, since %s. That must be accepted first", text)
	}
	return fmt.Errorf("nothing was done, since %s. To accept that, pass --allow-unpreviewed", text)
}
