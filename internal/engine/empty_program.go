package engine

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// checkEmpty refuses a program that has declared no resources while the state has some, usually because a file was
// emptied or misplaced. urns are those of a sub-program's scope, or none for the stack's own program.
func (d *deployment) checkEmpty(urns ...resource.URN) error {
	if !d.deploysProgram() || d.spec.Options.AllowEmpty {
		return nil
	}
	parents := parentsOf(d.stored)
	var names []string
	for _, res := range d.stored.Resources {
		if isReal(res.URN, res.Custom) && !res.External && (len(urns) == 0 || lo.Some(parents.ancestors(res.URN), urns)) {
			names = append(names, res.URN.Name())
		}
	}
	if len(names) == 0 {
		return nil
	}
	d.refusal.Store(new(run.RefusedEmpty))
	advice := "destroy the stack"
	if len(urns) > 0 {
		advice = "remove the sub-program from its caller"
	}
	if !d.spec.Options.Unattended {
		advice += ", or pass --allow-empty"
	}
	return fmt.Errorf("the program declares no resources, so the update would delete %s: check its files, and if that is what you mean, %s",
		suggest.Some(names, 5), advice)
}
