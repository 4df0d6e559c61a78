package engine

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// isDeclared reports whether a program declared the resource. The root stack, default providers and scopes are not
// declared.
func isDeclared(urn resource.URN) bool {
	return urn.IsValid() && urn.QualifiedType() != resource.RootStackType && !providers.IsDefaultProvider(urn) && !component.IsScope(urn)
}

// isReal reports whether a resource stands for something outside the state.
func isReal(urn resource.URN, custom bool) bool {
	return custom && !providers.IsProviderType(urn.Type())
}

// parentMap maps each resource to its parent.
type parentMap map[resource.URN]resource.URN

func parentsOf(stored *apitype.DeploymentV3) parentMap {
	parents := parentMap{}
	for _, state := range stored.Resources {
		parents[state.URN] = state.Parent
	}
	return parents
}

// ancestors lists a resource's ancestors, its parent first. It stops at a cycle, which a damaged state may have.
func (f parentMap) ancestors(urn resource.URN) (line []resource.URN) {
	for parent := f[urn]; parent != "" && !slices.Contains(line, parent); parent = f[parent] {
		line = append(line, parent)
	}
	return line
}

func (f parentMap) describe(urn resource.URN, id resource.ID) run.Resource {
	described := run.Resource{
		URN: secrecy.Mask(string(urn)), Type: string(urn.Type()),
		Name: secrecy.Mask(urn.Name()), ID: secrecy.Mask(string(id)),
	}
	line := f.ancestors(urn)
	if i := slices.IndexFunc(line, isDeclared); i >= 0 {
		described.Parent = secrecy.Mask(string(line[i]))
	}
	return described
}

// isListed reports whether a result lists a stored resource.
func isListed(res apitype.ResourceV3) bool { return isDeclared(res.URN) && !res.Delete }

// readBack puts what the stack now holds into the result, whether or not the operation succeeded.
func (d *deployment) readBack(ctx context.Context) error {
	err := d.readOutputs(ctx)
	if d.noteLineage(ctx); err != nil || !d.spec.Report.Steps {
		return err
	}
	stored, err := d.stack.Deployment(ctx)
	if err != nil {
		return err
	}
	parents := parentsOf(stored)
	d.result.Resources = []run.Resource{}
	for _, state := range stored.Resources {
		if isListed(state) {
			d.result.Resources = append(d.result.Resources, parents.describe(state.URN, state.ID))
		}
	}
	d.result.Details, d.result.Undecided = d.details(stored), d.undecided(stored)
	if d.spec.Operation == run.Up {
		return d.reportOutputChanges(stored)
	}
	return nil
}

// actionOf is what an engine's step means to a real resource, or "". oldCopy means that the step deletes what a
// replacement has left behind.
func actionOf(op display.StepOp, oldCopy bool) string {
	switch op {
	case deploy.OpCreate:
		return run.ActionCreate
	case deploy.OpUpdate:
		return run.ActionUpdate
	case deploy.OpImport:
		return run.ActionImport
	case deploy.OpCreateReplacement, deploy.OpImportReplacement:
		return run.ActionReplace
	case deploy.OpDelete, deploy.OpDeleteReplaced:
		if oldCopy {
			return run.ActionReplace
		}
		return run.ActionDelete
	}
	return ""
}

// describer turns the events of one pass into a run.Step for each changed resource.
type describer struct {
	dryRun    bool
	operation run.Operation
	parents   parentMap
	unchecked *urnSet
	// emptied holds the ancestors of the deleted real resources. The engine deletes children before their parents.
	emptied map[resource.URN]bool
	steps   []run.Step
	index   map[resource.URN]int
	real    map[resource.URN]bool
	// unknownInputs holds the components with unknown inputs, and unknownScopes the scopes of the sub-programs among
	// them.
	unknownInputs map[resource.URN]bool
	unknownScopes []resource.URN
}

func (d *deployment) newDescriber(dryRun bool) *describer {
	return &describer{
		dryRun: dryRun, operation: d.spec.Operation, unchecked: &d.lastPreview.unchecked,
		parents: parentsOf(d.stored), index: map[resource.URN]int{},
		emptied: map[resource.URN]bool{}, real: map[resource.URN]bool{}, unknownInputs: map[resource.URN]bool{},
	}
}

// observe records a step's event, and returns the event to show, if any.
func (d *describer) observe(kind run.EventKind, step engine.StepEventMetadata) (run.Event, bool) {
	if step.Res == nil {
		return run.Event{}, false
	}
	d.parents[step.URN] = step.Res.Parent
	if d.dryRun && kind == run.StepStarted && step.New != nil && !step.New.Custom {
		d.noteUnknowns(step)
	}
	action := d.action(step)
	switch {
	case !isDeclared(step.URN):
		return run.Event{}, false
	case kind == run.StepFailed && action == "":
		action = string(step.Op)
	case action == "":
		return run.Event{}, false
	case !step.Res.Custom && kind == run.StepStarted:
		// A component counts as done once it starts, since it may never report its outputs.
		kind = run.StepDone
	case !step.Res.Custom && kind == run.StepDone:
		return run.Event{}, false
	}
	if kind == run.StepDone {
		d.record(step, action)
	}
	described := d.parents.describe(step.URN, "")
	if step.Op == deploy.OpDeleteReplaced && action != run.ActionImport {
		action = run.ActionReplace
	}
	return run.Event{Kind: kind, URN: described.URN, Type: described.Type, Name: described.Name, Step: action, Planned: d.dryRun}, true
}

// noteUnknowns finds the sub-programs whose config a preview does not know. It relies on a component's step coming
// before its scope's.
func (d *describer) noteUnknowns(step engine.StepEventMetadata) {
	if outer := step.New.Parent; component.IsScope(step.URN) && d.unknownInputs[outer] {
		d.unknownScopes = append(d.unknownScopes, step.URN)
		return
	}
	d.unknownInputs[step.URN] = hasUnknownInputs(step)
}

func hasUnknownInputs(step engine.StepEventMetadata) bool {
	step.LockState()
	defer step.UnlockState()
	inputs, _ := propertiesOf(step.New)
	return inputs.HasComputed()
}

func (d *describer) action(step engine.StepEventMetadata) string {
	action := actionOf(step.Op, step.Old != nil && step.Old.Delete)
	i, seen := d.index[step.URN]
	switch {
	// An import stays an import if an update follows it, or a replacement, which only a preview shows.
	case seen && d.steps[i].Action == run.ActionImport && action != "":
		return run.ActionImport
	// A destroy that runs the program registers its providers and components, only to delete them.
	case d.operation == run.Destroy && (action == run.ActionCreate || action == run.ActionUpdate || step.Op == deploy.OpCreateReplacement):
		return ""
	case isReal(step.URN, step.Res.Custom):
		return action
	case step.Op == deploy.OpCreateReplacement:
		return run.ActionUpdate
	case action == run.ActionReplace, action == run.ActionDelete && (step.Op != deploy.OpDelete || !d.emptied[step.URN]):
		return ""
	}
	return action
}

func (d *describer) record(step engine.StepEventMetadata, action string) {
	if action == run.ActionDelete {
		for _, ancestor := range d.parents.ancestors(step.URN) {
			d.emptied[ancestor] = true
		}
	}
	i, seen := d.index[step.URN]
	if !seen {
		i, d.index[step.URN] = len(d.steps), len(d.steps)
		d.steps = append(d.steps, run.Step{Resource: d.parents.describe(step.URN, step.Res.ID)})
	}
	d.real[step.URN] = isReal(step.URN, step.Res.Custom)
	folded := &d.steps[i]
	if folded.Action != run.ActionReplace {
		folded.Action = action
	}
	if step.New != nil && action != run.ActionDelete {
		if step.New.ID != "" && (action != run.ActionImport || step.Op == deploy.OpImport) {
			folded.ID = secrecy.Mask(string(step.New.ID))
		}
		folded.Diffs = d.diffsOf(step, action)
	}
}
