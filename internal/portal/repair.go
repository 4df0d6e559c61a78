package portal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Repair queues decisions about an instance's state, as after an interrupted create. It changes no real resource.
func (p *Portal) Repair(ctx context.Context, caller *auth.Caller, name string, request model.RepairRequest) (model.Run, error) {
	return p.handleRequest(ctx, caller, name, "", func(t *InstanceTx) (*store.Run, error) {
		if err := caller.RequireAdmin("repair an instance"); err != nil {
			return nil, err
		} else if t.instance.Attempted == 0 {
			return nil, model.Conflict("No run has touched the stack of %s yet, so there is nothing to repair.", t.instance.Name)
		}
		var decisions []string
		for _, resource := range slices.Sorted(maps.Keys(request.Imports)) {
			if strings.TrimSpace(request.Imports[resource]) == "" {
				return nil, model.Invalid("imports", "Give the ID that %s exists under.", model.NameInURN(resource))
			}
			decisions = append(decisions, fmt.Sprintf("import %s with the ID %s", model.NameInURN(resource), request.Imports[resource]))
		}
		for _, resource := range request.Discards {
			decisions = append(decisions, "discard "+model.NameInURN(resource))
		}
		for _, resource := range request.Forgets {
			decisions = append(decisions, "forget "+model.NameInURN(resource))
		}
		summary, action := stateReadSummary, "asked"
		if len(decisions) > 0 {
			summary, action = "Repair: "+strings.Join(decisions, ", "), "repaired"
		}
		r, err := t.enqueue(caller, model.KindRepair, revisionOnStack(t.instance), summary, store.Run{Terms: store.Terms{Repairs: request.Repairs}})
		if err != nil {
			return nil, err
		}
		if held, err := t.holdOwnedImports(r); err != nil || held {
			return r, cmp.Or(err, t.audit(caller, "previewed", r.ID, summary))
		}
		return r, t.audit(caller, action, r.ID, summary)
	})
}

// holdOwnedImports makes a repair wait for confirmation if it imports a resource that another instance seems to own.
// It reports whether the run now waits.
func (t *InstanceTx) holdOwnedImports(r *store.Run) (bool, error) {
	contents, err := t.tx.StackContentsOf(t.ctx, t.instance.ID)
	if err != nil {
		return false, err
	}
	report := &store.Report{ID: r.ID}
	for _, name := range slices.Sorted(maps.Keys(r.Terms.Repairs.Imports)) {
		// The resource's type is known only if it is an interrupted create.
		create, _ := lo.Find(contents.PendingCreates, func(create run.PendingCreate) bool { return create.URN == name || create.Name == name })
		imported := run.Resource{URN: cmp.Or(create.URN, name), Name: model.NameInURN(name), Type: create.Type, ID: r.Terms.Repairs.Imports[name]}
		report.Steps = append(report.Steps, run.Step{Resource: imported, Action: run.ActionImport})
	}
	if owned, err := t.warnOfOwnedImports(report); err != nil || !owned {
		return false, err
	}
	r.Confirmed, r.Changes = false, store.Map[int]{run.ActionImport: len(report.Steps)}
	return true, t.transition(r, awaitConfirmation)
}

// confirmRepair needs no approval and displaces nothing, since a repair changes no real resource.
func (t *InstanceTx) confirmRepair(caller *auth.Caller, r *store.Run) error {
	r.Confirmed, r.Changes = true, nil
	return cmp.Or(t.audit(caller, "repaired", r.ID, r.Summary), t.transition(r, queueApply))
}

// importsExisting reports whether a revision is a first deployment that imports existing resources.
func (t *InstanceTx) importsExisting(revision int) (bool, error) {
	if t.instance.Deployed != 0 {
		return false, nil
	}
	asked, err := t.revision(revision)
	return err == nil && len(asked.Imports) > 0, err
}

// checkMayChangeImports lets only administrators go on with a deployment that imports, since its values will be applied
// to resources that already exist.
func (t *InstanceTx) checkMayChangeImports(caller *auth.Caller, revision int) error {
	if imports, err := t.importsExisting(revision); err != nil || !imports {
		return err
	}
	return caller.RequireAdmin("go on with an instance that imports existing resources")
}

const stateReadSummary = "Read what the stack holds"

// queueStateRead queues an empty repair, which reports what a lost runner left in the state, such as an interrupted create.
func (t *InstanceTx) queueStateRead() error {
	if t.cat.Target(t.instance.Target) == nil {
		return nil
	}
	_, err := t.enqueue(auth.System, model.KindRepair, revisionOnStack(t.instance), stateReadSummary, store.Run{})
	return err
}

// warnOfOwnedImports adds a warning for each imported resource that another instance seems to own, and reports whether
// there was any. IDs need not be unique on a target, so only a person can tell.
func (t *InstanceTx) warnOfOwnedImports(report *store.Report) (found bool, err error) {
	for _, step := range report.Steps {
		if step.Action != run.ActionImport || step.ID == "" {
			continue
		}
		owners, err := t.tx.InstancesMentioningID(t.ctx, t.instance.Target, step.ID)
		if err != nil {
			return false, err
		}
		for _, owner := range owners {
			if owner.Name != t.instance.Name && slices.ContainsFunc(owner.Resources, func(r run.Resource) bool { return (r.Type == step.Type || step.Type == "") && r.ID == step.ID }) {
				found, report.Warnings = true, append(report.Warnings, run.Warning{URN: step.URN, Text: fmt.Sprintf(
					"Another instance already has a resource %swith the ID %s. If it is the same one, destroying either instance deletes it.",
					lo.Ternary(step.Type == "", "", "of this type "), step.ID)})
				break
			}
		}
	}
	if !found {
		return false, nil
	}
	return true, t.put(report)
}
