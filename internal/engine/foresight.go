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

// foresight is what an operation's last preview showed. It is empty if there was none.
type foresight struct {
	// parents has every resource that had a step, even one that was skipped.
	parents family
	// existing maps each real resource that is in the state to its URN there.
	existing map[resource.URN]resource.URN
	// unpreviewed has, by its scope, why each program could not be previewed.
	unpreviewed sync.Map
	// undiffed has the changed resources, in programs with unknown config, that their provider could not compare.
	undiffed sync.Map
	// removals has the action of each real resource that is replaced or deleted.
	removals map[resource.URN]string
	// creates has the real resources that are created, as replacements too.
	creates map[resource.URN]*pkgresource.State
}

func newForesight() *foresight {
	return &foresight{
		parents: family{}, existing: map[resource.URN]resource.URN{},
		removals: map[resource.URN]string{}, creates: map[resource.URN]*pkgresource.State{},
	}
}

func (f *foresight) see(step engine.StepEventMetadata) {
	if step.Res == nil {
		return
	}
	if f.parents[step.URN] = step.Res.Parent; !isReal(step.URN, step.Res.Custom) {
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

// plannedCreates leaves out their inputs, which a preview may not know.
func (f *foresight) plannedCreates() (planned []apitype.ResourceV3) {
	for urn := range f.creates {
		planned = append(planned, apitype.ResourceV3{URN: urn, Type: urn.Type(), Custom: true})
	}
	return planned
}
