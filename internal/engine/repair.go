package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// repair changes the state alone, and does all of a Spec's repairs or none. Only an import, and Report.Steps, need the stack's key.
func (s *session) repair(ctx context.Context) (err error) {
	if err := s.openStack(ctx); err != nil {
		return err
	}
	d := s.newDeployment()
	if err := d.lock(ctx); err != nil {
		return err
	}
	if d.stored, err = d.stack.Deployment(ctx); err != nil {
		return err
	}
	if err := d.stack.CheckIdle(ctx, d.spec.Lock.Dead); err != nil {
		return err
	}
	if d.spec.Report.Steps {
		if _, err := d.loadKeyAndHistory(ctx); err != nil {
			return err
		}
	}
	if d.spec.Repairs.Count() > 0 {
		err = d.applyRepairs(ctx)
	}
	if d.spec.Report.Steps {
		return errors.Join(err, d.readBack(context.WithoutCancel(ctx)))
	} else if err == nil {
		d.result.Undecided = d.undecided(d.stored)
	}
	return err
}

// stateEdit is one change that a repair makes to a state.
type stateEdit struct {
	// plan describes the change before it is made, and done afterwards.
	plan, done string
	apply      func(*apitype.DeploymentV3)
}

func (d *deployment) applyRepairs(ctx context.Context) error {
	if _, err := d.checkOwner(ctx, d.stored); err != nil {
		return err
	}
	edits, journals, err := d.planRepairs(ctx)
	if err != nil {
		return err
	}
	if d.console.Prompter != nil && !d.spec.Options.Approved {
		plans := lo.Map(edits, func(each stateEdit, _ int) string { return each.plan })
		answer, err := d.console.Prompter.Choose(ctx, "This will "+strings.Join(plans, "; ")+". Go on?", "no", "yes")
		if err != nil || answer != "yes" {
			return cmp.Or(err, errors.New("the repair was declined, and nothing was changed"))
		}
	}
	uncancelled := context.WithoutCancel(ctx)
	err = d.stack.Edit(uncancelled, func(stored *apitype.DeploymentV3) error {
		for _, each := range edits {
			each.apply(stored)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, id := range journals {
		if err := d.stack.ForgetJournal(uncancelled, id); err != nil {
			return err
		}
	}
	for _, each := range edits {
		d.notef("%s", each.done)
	}
	d.stored, err = d.stack.Deployment(uncancelled)
	return err
}

// planRepairs checks the Spec's repairs, and returns their edits and the IDs of the journals to delete.
func (d *deployment) planRepairs(ctx context.Context) (edits []stateEdit, journals []string, err error) {
	given := d.spec.Repairs
	decided := map[resource.URN]bool{}
	add := func(urn resource.URN, next stateEdit, err error) error {
		if err == nil && decided[urn] {
			return fmt.Errorf("%s is named twice: decide one thing about it at a time", urn.Name())
		}
		decided[urn], edits = true, append(edits, next)
		return err
	}
	for _, name := range given.Forgets {
		if err := add(d.planForget(name)); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range given.Discards {
		if slices.ContainsFunc(d.stack.DoubtfulJournals(), func(journal run.Journal) bool { return journal.ID == name }) {
			journals = append(journals, name)
			edits = append(edits, stateEdit{"delete the journal " + name, "Deleted the journal " + name, func(*apitype.DeploymentV3) {}})
		} else if err := add(d.planDiscard(name)); err != nil {
			return nil, nil, err
		}
	}
	if len(given.Imports) > 0 {
		if err := d.prepareImports(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given.Imports)) {
		if err := add(d.planImport(ctx, name, resource.ID(given.Imports[name]))); err != nil {
			return nil, nil, err
		}
	}
	return edits, journals, nil
}

// errNoMatch means that no candidate resource has the name.
var errNoMatch = errors.New("no such resource")

// pick finds the one resource that has a name or a URN.
func pick(name string, among []resource.URN) (resource.URN, error) {
	pattern := deploy.NewUrnTargets([]string{name})
	found := lo.Uniq(lo.Filter(among, func(urn resource.URN, _ int) bool {
		return urn.Name() == name || secrecy.Mask(string(urn)) == name || pattern.Contains(urn)
	}))
	switch len(found) {
	case 0:
		return "", errNoMatch
	case 1:
		return found[0], nil
	}
	slices.Sort(found)
	return "", fmt.Errorf("%d resources are called %s, so give one's URN in its place:\n  %s", len(found), name,
		strings.Join(lo.Map(found, func(urn resource.URN, _ int) string { return string(urn) }), "\n  "))
}

func (d *deployment) pendingCreates() []resource.URN {
	return lo.FilterMap(d.stored.PendingOperations, func(operation apitype.OperationV2, _ int) (resource.URN, bool) {
		return operation.Resource.URN, operation.Type == apitype.OperationTypeCreating
	})
}

func isCreateOf(urn resource.URN) func(apitype.OperationV2) bool {
	return func(operation apitype.OperationV2) bool {
		return operation.Type == apitype.OperationTypeCreating && operation.Resource.URN == urn
	}
}

func (d *deployment) planDiscard(name string) (resource.URN, stateEdit, error) {
	urn, err := pick(name, d.pendingCreates())
	if errors.Is(err, errNoMatch) {
		err = fmt.Errorf("%s has no interrupted create or journal called %s to discard", d.stack.Name, name)
	}
	if err != nil {
		return "", stateEdit{}, err
	}
	return urn, stateEdit{
		plan: "take it that creating " + urn.Name() + " made nothing",
		done: "Discarded the create of " + urn.Name() + ". The next update creates it, if the program still has it.",
		apply: func(stored *apitype.DeploymentV3) {
			stored.PendingOperations = slices.DeleteFunc(stored.PendingOperations, isCreateOf(urn))
		},
	}, nil
}

func (d *deployment) planForget(name string) (resource.URN, stateEdit, error) {
	declared := lo.Filter(lo.Keys(parentsOf(d.stored)), func(urn resource.URN, _ int) bool { return isDeclared(urn) })
	urn, err := pick(name, declared)
	if errors.Is(err, errNoMatch) {
		err = fmt.Errorf("%s has no resource called %s to forget%s", d.stack.Name, name, listNames(name, declared))
	}
	if err != nil {
		return "", stateEdit{}, err
	}
	copies := lo.Filter(d.stored.Resources, func(res apitype.ResourceV3, _ int) bool { return res.URN == urn })
	// A replacement that could not delete the old copy leaves two. The old one, which comes last, is the one to forget.
	gone := copies[len(copies)-1]
	for _, res := range d.stored.Resources {
		if (res.Parent == urn && len(copies) == 1) || res.Provider == string(urn)+resource.URNNameDelimiter+string(gone.ID) {
			return "", stateEdit{}, fmt.Errorf("%s cannot be forgotten while it is the parent or the provider of other resources: forget those first", urn.Name())
		}
	}
	what := urn.Name()
	if gone.Delete {
		what = "the replaced copy of " + what
	}
	if gone.ID != "" {
		what += " (ID " + string(gone.ID) + ")"
	}
	return urn, stateEdit{
		plan: "drop " + what + " from the state, and not delete it",
		done: "Forgot " + what + ". It was not deleted, and the stack no longer manages it.",
		apply: func(stored *apitype.DeploymentV3) {
			stored.Resources = slices.DeleteFunc(stored.Resources, func(res apitype.ResourceV3) bool {
				return res.URN == urn && res.ID == gone.ID && res.Delete == gone.Delete
			})
		},
	}, nil
}
