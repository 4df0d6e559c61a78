package engine

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// plannedOutputs are the stack's outputs as a preview leaves them, and how they change.
func (d *deployment) plannedOutputs(events []engine.Event) (planned map[string]any, changes []run.Diff, err error) {
	for _, event := range slices.Backward(events) {
		step, ok := event.Payload().(engine.ResourceOutputsEventPayload)
		if !ok || step.Metadata.New == nil || step.Metadata.URN.QualifiedType() != resource.RootStackType {
			continue
		}
		stored, err := d.storedOutputs()
		before, after := resource.FromResourcePropertyMap(stored), resource.FromResourcePropertyMap(step.Metadata.New.State.Outputs)
		for _, c := range lo.Subset(compare(nil, new(property.New(before)), new(property.New(after))), 0, mostDiffs) {
			changes = append(changes, c.describe())
		}
		return plainMap(after, d.spec.Options.ShowSecrets), changes, err
	}
	return nil, nil, nil
}

// showPlannedOutputs adds what Pulumi's display leaves out: the outputs that become unknown.
func (d *deployment) showPlannedOutputs(events []engine.Event) error {
	planned, changes, err := d.plannedOutputs(events)
	if d.previewOnly() {
		d.result.Outputs, d.result.OutputChanges = planned, changes
	}
	unknown := lo.Filter(changes, func(change run.Diff, _ int) bool {
		return change.Old != nil && lo.FromPtr(change.New) == run.UnknownText
	})
	if len(unknown) > 0 {
		_, _ = fmt.Fprintln(d.console.Out, "Outputs that may change:")
		for _, change := range unknown {
			_, _ = fmt.Fprintf(d.console.Out, "  ~ %s: %s => %s\n", change.Path, *change.Old, run.UnknownText)
		}
		_, _ = fmt.Fprintln(d.console.Out)
	}
	return err
}
