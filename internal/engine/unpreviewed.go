package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"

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

func (d *deployment) blindSpots() (spots []blindSpot) {
	f := d.foreseen
	reasons := map[resource.URN]string{}
	for scope, why := range f.unpreviewed.Range {
		reasons[scope.(resource.URN)] = why.(string)
	}
	for _, scope := range slices.Sorted(maps.Keys(reasons)) {
		spot := blindSpot{program: f.parents[scope], why: secrecy.Mask(reasons[scope])}
		for urn := range f.existing {
			if slices.Contains(f.parents.ancestors(urn), scope) {
				spot.atRisk = append(spot.atRisk, urn)
			}
		}
		// A preview that ends in the root program has no step for the rest.
		for _, stored := range d.stored.Resources {
			if scope == "" && isReal(stored.URN, stored.Custom) && !stored.External {
				spot.atRisk = append(spot.atRisk, stored.URN)
			}
		}
		slices.Sort(spot.atRisk)
		spots = append(spots, spot)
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
	var lines []string
	for _, spot := range d.blindSpots() {
		names := lo.Map(spot.atRisk, func(urn resource.URN, _ int) string { return fmt.Sprintf("%s (%s)", urn.Name(), urn.Type()) })
		if len(names) > 0 {
			lines = append(lines, fmt.Sprintf("%s could not be previewed, and the update may replace or delete its %s", d.nameOf(spot), suggest.Some(names, 20)))
		} else if spot.program == "" {
			d.warnf("%s could not be previewed: %s", d.nameOf(spot), spot.why)
		}
		if spot.program == "" && len(names) > 0 {
			lines[len(lines)-1] += ": " + spot.why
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
