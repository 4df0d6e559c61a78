package engine

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// plannedOutputs are the stack's outputs as a preview leaves them, and how they change.
func (d *deployment) plannedOutputs(events []engine.Event) (planned property.Map, changes []run.Diff, err error) {
	for _, event := range slices.Backward(events) {
		step, ok := event.Payload().(engine.ResourceOutputsEventPayload)
		if !ok || step.Metadata.New == nil || step.Metadata.URN.QualifiedType() != resource.RootStackType {
			continue
		}
		stored, err := d.storedOutputs()
		after := step.Metadata.New.State.Outputs
		return resource.FromResourcePropertyMap(after), outputChanges(stored, after), err
	}
	return property.Map{}, nil, nil
}

// outputChanges compares outputs, secrets included, but hides the values of secrets.
func outputChanges(before, after resource.PropertyMap) (changes []run.Diff) {
	whole := func(outputs resource.PropertyMap) *property.Value {
		return new(property.New(resource.FromResourcePropertyMap(outputs)))
	}
	for _, c := range lo.Subset(compare(nil, whole(before), whole(after)), 0, mostDiffs) {
		changes = append(changes, c.describe())
	}
	return changes
}

// reportOutputChanges puts into the result how an update changed the stack's outputs. now is the state after it.
func (d *deployment) reportOutputChanges(now *apitype.DeploymentV3) error {
	before, err := d.storedOutputs()
	if err != nil {
		return err
	}
	after, err := stack.DeserializeProperties(encryptedOutputs(now), d.manager.Decrypter())
	if err == nil {
		d.result.OutputChanges = outputChanges(before, after)
	}
	return err
}

// showPlannedOutputs adds what Pulumi's display leaves out: the outputs that become unknown.
func (d *deployment) showPlannedOutputs(events []engine.Event) error {
	planned, changes, err := d.plannedOutputs(events)
	if d.previewOnly() {
		d.reportOutputs(planned)
		d.result.OutputChanges = changes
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
