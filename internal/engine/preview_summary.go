package engine

import (
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// previewSummary is what an operation's last preview showed. It is empty if there was none.
type previewSummary struct {
	// parents has every resource that had a step, even one that was skipped.
	parents parentMap
	// declared has the real resources that the programs manage.
	declared map[resource.URN]bool
	// existing maps each real resource that is in the state to its URN there.
	existing map[resource.URN]resource.URN
	// unpreviewed maps the scope of each program that could not be previewed to the reason.
	unpreviewed sync.Map
	// unchecked has the resources whose provider could add no defaults, since its own settings are unknown.
	unchecked urnSet
	// undiffed has the changed resources, in programs with unknown config, that their provider could not compare.
	undiffed sync.Map
	// removals has the action of each real resource that is replaced or deleted.
	removals map[resource.URN]string
	// creates has the real resources that are created, as replacements too.
	creates map[resource.URN]*pkgresource.State
	imports map[resource.URN]*previewedImport
}

// previewedImport is a resource that is imported in place of being created.
type previewedImport struct {
	// id is the ID that the provider returned, which may differ from the one given.
	id       resource.ID
	provider string
	// conflicts are the known inputs that differ from the real resource, and would force a replacement.
	conflicts []string
}

func newPreviewSummary() *previewSummary {
	return &previewSummary{
		parents: parentMap{}, declared: map[resource.URN]bool{}, existing: map[resource.URN]resource.URN{},
		removals: map[resource.URN]string{}, creates: map[resource.URN]*pkgresource.State{}, imports: map[resource.URN]*previewedImport{},
	}
}

func (f *previewSummary) addStep(step engine.StepEventMetadata) {
	if step.Res == nil {
		return
	}
	if f.parents[step.URN] = step.Res.Parent; !isReal(step.URN, step.Res.Custom) {
		return
	}
	if step.New != nil && !step.New.External && step.Op != deploy.OpRefresh {
		f.declared[step.URN] = true
	}
	if step.Op == deploy.OpImport {
		f.imports[step.URN] = &previewedImport{provider: step.Provider}
	}
	// The engine previews the replacement of a resource that it has just imported, but never carries that out.
	if imported := f.imports[step.URN]; imported != nil {
		if step.Op == deploy.OpCreateReplacement {
			imported.conflicts = knownCauses(step)
		}
		return
	}
	if step.Old != nil && step.Old.ID != "" && !step.Old.External {
		f.existing[step.URN] = step.Old.URN
	}
	action := actionOf(step.Op, step.Old != nil && step.Old.Delete)
	if (run.Step{Action: action}).Removes() && f.removals[step.URN] != run.ActionReplace {
		f.removals[step.URN] = action
	}
	if step.Op == deploy.OpCreate || step.Op == deploy.OpCreateReplacement {
		f.creates[step.URN] = step.Res.State
	}
}

func (f *previewSummary) addDoneStep(step engine.StepEventMetadata) {
	if imported := f.imports[step.URN]; imported != nil && step.Op == deploy.OpImport {
		imported.id = step.Res.ID
	}
}

// knownCauses are the properties that force a replacement whatever the preview's unknown values turn out to be.
func knownCauses(step engine.StepEventMetadata) (causes []string) {
	step.LockState()
	inputs, _ := propertiesOf(step.New)
	step.UnlockState()
	_, replacing := namedPaths(step)
	for _, path := range replacing {
		if value := valueAt(inputs, path); value == nil || !value.HasComputed() {
			causes = append(causes, path.String())
		}
	}
	return causes
}

// plannedCreates lists the resources to be created, without their inputs, which a preview may not know.
func (f *previewSummary) plannedCreates() (planned []apitype.ResourceV3) {
	for urn := range f.creates {
		planned = append(planned, apitype.ResourceV3{URN: urn, Type: urn.Type(), Custom: true})
	}
	return planned
}
