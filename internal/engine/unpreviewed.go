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

// unpreviewedProgram is a program that a preview could not run.
type unpreviewedProgram struct {
	// urn is that of the program's component, or empty for the root.
	urn resource.URN
	why string
	// atRisk are its existing resources, which the update may replace or delete.
	atRisk []resource.URN
}

// hasUnknownConfig reports whether the program that a resource is in has unknown config. An empty URN means the root
// program.
func (d *deployment) hasUnknownConfig(urn resource.URN) bool {
	if component.ScopeOf(urn) != "" {
		return d.hosts.Resolver.HasUnknownConfig(urn)
	}
	return lo.SomeBy(lo.Values(d.spec.Config), func(value run.Value) bool { return value.Unknown })
}

// diffingProvider records the resources that a provider cannot diff because its own settings are unknown. The engine
// shows those as updates.
type diffingProvider struct {
	plugin.Provider
	lastPreview      *previewSummary
	hasUnknownConfig func(resource.URN) bool
}

func (p diffingProvider) Diff(ctx context.Context, request plugin.DiffRequest) (plugin.DiffResponse, error) {
	response, err := p.Provider.Diff(ctx, request)
	_, unavailable := errors.AsType[plugin.DiffUnavailableError](err)
	if unavailable {
		p.lastPreview.unchecked.urns.Store(request.URN, true)
	}
	if unavailable && p.hasUnknownConfig(request.URN) {
		// Compare only the new inputs: the old ones also have the provider's defaults, which it cannot add now.
		for name, value := range request.NewInputs.All() {
			if value.HasComputed() || !isSameValue(value, request.OldInputs.Get(name)) {
				p.lastPreview.undiffed.Store(request.URN, true)
			}
		}
	}
	return response, err
}

func (d *deployment) unpreviewedPrograms() (programs []unpreviewedProgram) {
	if !d.deploysProgram() {
		return nil
	}
	f, byScope := d.lastPreview, map[resource.URN]unpreviewedProgram{}
	for key := range f.undiffed.Range {
		urn := key.(resource.URN)
		scope, _ := lo.Find(f.parents.ancestors(urn), component.IsScope)
		byScope[scope] = unpreviewedProgram{
			why:    "the settings of a provider are not known yet, so it cannot tell what it would replace",
			atRisk: append(byScope[scope].atRisk, urn),
		}
	}
	for key, why := range f.unpreviewed.Range {
		scope := key.(resource.URN)
		atRisk := lo.Filter(lo.Keys(f.existing), func(urn resource.URN, _ int) bool { return slices.Contains(f.parents.ancestors(urn), scope) })
		// If the root program's preview stopped, the remaining resources had no step, so take them from the state.
		for _, stored := range d.stored.Resources {
			if scope == "" && isReal(stored.URN, stored.Custom) && !stored.External {
				atRisk = append(atRisk, stored.URN)
			}
		}
		byScope[scope] = unpreviewedProgram{why: secrecy.Mask(why.(string)), atRisk: atRisk}
	}
	for _, scope := range slices.Sorted(maps.Keys(byScope)) {
		program := byScope[scope]
		programs = append(programs, unpreviewedProgram{urn: f.parents[scope], why: program.why, atRisk: slices.Sorted(slices.Values(program.atRisk))})
	}
	return programs
}

func (d *deployment) atRisk() []resource.URN {
	return lo.Uniq(lo.FlatMap(d.unpreviewedPrograms(), func(program unpreviewedProgram, _ int) []resource.URN { return program.atRisk }))
}

// reportUnpreviewed puts the unpreviewed programs into a preview's result. Their resources at risk become steps, to be
// approved with the rest.
func (d *deployment) reportUnpreviewed() {
	result, parents := &d.result, lo.Assign(parentsOf(d.stored), d.lastPreview.parents)
	stepOf := func(urn resource.URN) int {
		return slices.IndexFunc(result.Steps, func(step run.Step) bool { return step.URN == secrecy.Mask(string(urn)) })
	}
	for _, program := range d.unpreviewedPrograms() {
		reported := run.Unpreviewed{Program: d.nameOf(program), Why: program.why, AtRisk: []string{}}
		if i := stepOf(program.urn); i >= 0 {
			result.Steps[i].Unpreviewed = true
		}
		for _, urn := range program.atRisk {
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

func (d *deployment) nameOf(program unpreviewedProgram) string {
	if program.urn == "" {
		return d.stack.Name.Project
	}
	return secrecy.Mask(program.urn.Name())
}

// checkUnpreviewed makes the user accept the risk of unpreviewed programs before the update starts. Otherwise the guard
// would stop a removal halfway through, and half of a password's rotation is an outage.
func (d *deployment) checkUnpreviewed() error {
	// Both placeholders may miss a removal that the real value causes, so AllowUnpreviewed covers every resource with
	// unknown config.
	for urn := range d.lastPreview.existing {
		if d.spec.Options.AllowUnpreviewed && d.hasUnknownConfig(urn) {
			d.lastPreview.removals[urn] = run.ActionRisk
		}
	}
	var lines []string
	for _, program := range d.unpreviewedPrograms() {
		names := lo.Map(program.atRisk, func(urn resource.URN, _ int) string { return fmt.Sprintf("%s (%s)", urn.Name(), urn.Type()) })
		if text := fmt.Sprintf("%s could not be previewed: %s", d.nameOf(program), program.why); len(names) > 0 {
			lines = append(lines, text+". The update may replace or delete its "+suggest.Some(names, 20))
		} else if program.urn == "" {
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
			// Allow the former URN too: if the update also renames the program, the resource is deleted under that one.
			d.lastPreview.removals[urn], d.lastPreview.removals[d.lastPreview.existing[urn]] = run.ActionRisk, run.ActionRisk
		}
		return nil
	case options.Unattended:
		return fmt.Errorf("nothing was done, since %s. That must be accepted first", text)
	}
	return fmt.Errorf("nothing was done, since %s. To accept that, pass --allow-unpreviewed", text)
}
