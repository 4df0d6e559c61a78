package portal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Repair queues decisions about an instance's state, as after an interrupted create. It changes no real resource.
func (p *Portal) Repair(ctx context.Context, caller *auth.Caller, name string, request model.RepairRequest) (model.Run, error) {
	return p.request(ctx, caller, name, "", func(t *InstanceTx) (*store.Run, error) {
		if err := caller.MustAdminister("repair an instance"); err != nil {
			return nil, err
		} else if t.instance.Attempted == 0 {
			return nil, model.Conflict("No run has touched the stack of %s yet, so there is nothing to repair.", t.instance.Name)
		}
		var decisions []string
		for _, resource := range slices.Sorted(maps.Keys(request.Imports)) {
			if strings.TrimSpace(request.Imports[resource]) == "" {
				return nil, model.Invalid("imports", "Give the ID that %s exists under.", model.NameIn(resource))
			}
			decisions = append(decisions, fmt.Sprintf("import %s with the ID %s", model.NameIn(resource), request.Imports[resource]))
		}
		for _, resource := range request.Discards {
			decisions = append(decisions, "discard "+model.NameIn(resource))
		}
		for _, resource := range request.Forgets {
			decisions = append(decisions, "forget "+model.NameIn(resource))
		}
		summary := takeStockSummary
		if len(decisions) > 0 {
			summary = "Repair: " + strings.Join(decisions, ", ")
		}
		r, err := t.enqueue(caller, model.KindRepair, onStack(t.instance), summary, store.Run{Terms: store.Terms{Repairs: request.Repairs}})
		if err != nil {
			return nil, err
		}
		return r, t.audit(caller, "repaired", r.ID, summary)
	})
}

const takeStockSummary = "Read what the stack holds"

// takeStock finds out what a lost runner has left, such as a create that it never finished.
func (t *InstanceTx) takeStock() error {
	if t.cat.Target(t.instance.Target) == nil {
		return nil
	}
	_, err := t.enqueue(auth.System, model.KindRepair, onStack(t.instance), takeStockSummary, store.Run{})
	return err
}

// warnOfOwnedImports reports whether a preview imports what another instance seems to own, and adds a warning for each.
// An ID need not be unique on a target, so only a person can tell.
func (t *InstanceTx) warnOfOwnedImports(report *store.Report) (found bool, err error) {
	for _, step := range report.Steps {
		if step.Action != run.ActionImport || step.ID == "" {
			continue
		}
		holders, err := t.tx.Holders(t.ctx, t.instance.Target, step.ID)
		if err != nil {
			return false, err
		}
		for _, holder := range holders {
			if holder.Name != t.instance.Name && slices.ContainsFunc(holder.Resources, func(r run.Resource) bool { return r.Type == step.Type && r.ID == step.ID }) {
				found, report.Warnings = true, append(report.Warnings, run.Warning{URN: step.URN, Text: fmt.Sprintf(
					"Another instance already has a resource of this type with the ID %s. If it is the same one, destroying either instance deletes it.", step.ID)})
				break
			}
		}
	}
	if !found {
		return false, nil
	}
	return true, t.put(report)
}
