package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// atRisk lists the existing resources of the sub-programs that the preview could not run, as their config was not known.
func (f *foresight) atRisk() (urns []resource.URN) {
	isBlind := func(urn resource.URN) bool { return component.IsScope(urn) && f.unsure[f.parents[urn]] }
	for _, urn := range slices.Sorted(maps.Keys(f.existing)) {
		if f.existing[urn] && slices.ContainsFunc(f.parents.ancestors(urn), isBlind) {
			urns = append(urns, urn)
		}
	}
	return urns
}

// tryUnpreviewed previews again, out of sight, and runs those sub-programs on placeholders. It gives what they would
// replace or delete. If they cannot be run so, it gives all of their resources, with an empty action.
func (d *deployment) tryUnpreviewed(ctx context.Context, atRisk []resource.URN) map[resource.URN]string {
	shown, result, causes, advice, events := d.foreseen, d.result, d.causes, d.advice, d.console.Events
	defer func() {
		d.foreseen, d.result, d.causes, d.advice, d.console.Events, d.hosts.Trials = shown, result, causes, advice, events, nil
	}()
	d.causes, d.console.Events, d.hosts.Trials = nil, nil, map[resource.URN]bool{}
	for _, urn := range atRisk {
		for _, ancestor := range shown.parents.ancestors(urn) {
			d.hosts.Trials[ancestor] = true
		}
	}
	if _, err := d.apply(ctx, pass{dryRun: true, rehearsal: true, trial: true}); err != nil {
		if why := d.causes; len(why) > 0 && ctx.Err() == nil {
			first, _, _ := strings.Cut(why[0], "\n")
			d.notef("A trial with placeholders for the unknown config failed: %s", component.MaskPlaceholders(first))
		}
		return lo.SliceToMap(atRisk, func(urn resource.URN) (resource.URN, string) { return urn, "" })
	}
	return lo.OmitByKeys(d.foreseen.removals, lo.Keys(shown.removals))
}

// checkUnpreviewed comes between a preview and its approval. The guard would stop such a removal halfway through
// the update, and half of a password's rotation is an outage. So it is accepted now, or nothing is done.
func (d *deployment) checkUnpreviewed(ctx context.Context) error {
	atRisk := d.foreseen.atRisk()
	if len(atRisk) == 0 || !d.deploysProgram() {
		return nil
	}
	options := d.spec.Options
	if options.AllowUnpreviewed && !d.previewOnly() {
		d.acceptRemovals(atRisk)
		return nil
	}
	removals := d.tryUnpreviewed(ctx, atRisk)
	if len(removals) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	urns := slices.Sorted(maps.Keys(removals))
	var lines []string
	for _, urn := range urns {
		lines = append(lines, excess(cmp.Or(removals[urn], "replace or delete"), urn))
		if d.spec.Report.Steps && d.previewOnly() && removals[urn] != "" {
			d.result.Steps = append(d.result.Steps, run.Step{Resource: d.foreseen.parents.describe(urn, ""), Action: removals[urn]})
		}
	}
	text := "a sub-program's config is not known until the update, which may then also " + suggest.Some(lines, 20)
	switch {
	case d.previewOnly(), d.console.Prompter != nil && !options.Approved:
		d.warnf("%s", text)
		d.acceptRemovals(urns)
		return nil
	case options.Unattended:
		return fmt.Errorf("nothing was done, since %s. That must be accepted first", text)
	}
	return fmt.Errorf("nothing was done, since %s. To accept that, pass --allow-unpreviewed", text)
}

func (d *deployment) acceptRemovals(urns []resource.URN) {
	for _, urn := range urns {
		d.foreseen.removals[urn] = run.ActionReplace
	}
}
