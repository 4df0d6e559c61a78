package portal

import (
	"cmp"
	"context"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

func checkTypedName(instance *store.Instance, typed string) error {
	if strings.TrimSpace(typed) != instance.Name {
		return model.Invalid("confirm", "Type the instance's name, %s, to confirm.", instance.Name)
	}
	return nil
}

// checkMayDestroy requires the right to destroy. For an instance that has never had a resource, the right to create is
// enough, so that its creator can free its name and its quota.
func checkMayDestroy(caller *auth.Caller, instance *store.Instance) error {
	if instance.Attempted == 0 && caller.May(catalog.Create, instance.Team) {
		return nil
	}
	return caller.Require(catalog.Destroy, instance.Team)
}

// Destroy queues the deletion of an instance's resources, and then of the instance.
func (p *Portal) Destroy(ctx context.Context, caller *auth.Caller, name string, request model.DestroyRequest) (model.Run, error) {
	return p.handleRequest(ctx, caller, name, request.RequestKey, func(t *InstanceTx) (*store.Run, error) {
		if err := checkMayDestroy(caller, t.instance); err != nil {
			return nil, err
		}
		if err := checkNotBeingAdopted(t.instance); err != nil {
			return nil, err
		}
		if err := checkTypedName(t.instance, request.Confirm); err != nil {
			return nil, err
		}
		if err := cmp.Or(t.checkNotBeingDestroyed(), t.checkDestroyable()); err != nil {
			return nil, err
		}
		return t.queueDestroy(caller, "Destroy", termsOf(request.RequestOptions))
	})
}

func (t *InstanceTx) queueDestroy(caller *auth.Caller, summary string, terms store.Terms) (*store.Run, error) {
	r, err := t.enqueue(caller, model.KindDestroy, revisionOnStack(t.instance), summary, store.Run{Terms: terms})
	if err != nil {
		return nil, err
	}
	if err := t.auditRequest(caller, r); err != nil || t.instance.Attempted != 0 {
		return r, err
	}
	// No runner has touched the stack, so the preview is known to be empty.
	r.Phase = model.PhasePreview
	return r, t.afterPreview(r, &store.Report{ID: r.ID})
}

// Forget removes an instance from the portal, and leaves its stack and its resources as they are.
// It is for an instance that has been exported, or whose state is lost.
func (p *Portal) Forget(ctx context.Context, caller *auth.Caller, name, confirm string) error {
	return p.updateNamed(ctx, caller, name, "", func(t *InstanceTx) error {
		if err := caller.RequireAdmin("make the portal forget an instance"); err != nil {
			return err
		}
		if err := checkTypedName(t.instance, confirm); err != nil {
			return err
		}
		if err := cmp.Or(t.checkIdle(), t.checkDestroyable()); err != nil {
			return err
		}
		if err := t.audit(caller, "forgot", 0, "stack "+t.instance.Project+"/"+t.instance.Stack+" is left as it is"); err != nil {
			return err
		}
		t.instance.Forgotten = true
		return t.retire()
	})
}

func checkMayRefresh(caller *auth.Caller, instance *store.Instance) error {
	return caller.Require(catalog.Edit, instance.Team)
}

// Refresh queues a reading of an instance's real resources into its state.
func (p *Portal) Refresh(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	return p.queueStackOperation(ctx, caller, name, checkMayRefresh, model.KindRefresh, "Refresh")
}

// CheckDrift queues a comparison of an instance's real resources with what was deployed. It changes nothing.
func (p *Portal) CheckDrift(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	return p.queueStackOperation(ctx, caller, name, checkMayRefresh, model.KindDrift, "Check for drift")
}

// Unlock queues the removal of a lock whose holder the portal cannot prove dead.
func (p *Portal) Unlock(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	checkMayUnlock := func(caller *auth.Caller, _ *store.Instance) error { return caller.RequireAdmin("remove a lock") }
	return p.queueStackOperation(ctx, caller, name, checkMayUnlock, model.KindUnlock, "Unlock")
}

// queueStackOperation queues a run that changes no real resource.
// If the instance's last open run is a queued request of the same kind, it returns that one.
func (p *Portal) queueStackOperation(ctx context.Context, caller *auth.Caller, name string, checkRight func(*auth.Caller, *store.Instance) error, kind model.RunKind, summary string) (model.Run, error) {
	return p.handleRequest(ctx, caller, name, "", func(t *InstanceTx) (*store.Run, error) {
		if err := checkRight(caller, t.instance); err != nil {
			return nil, err
		}
		if t.instance.Attempted == 0 {
			return nil, model.Conflict("%s has not been deployed yet.", t.instance.Name)
		}
		open, err := t.openRuns()
		if err != nil {
			return nil, err
		}
		if n := len(open); n > 0 && open[n-1].Kind == kind && open[n-1].Status == model.RunQueued && !open[n-1].Background {
			return &open[n-1], nil
		}
		r, err := t.enqueue(caller, kind, revisionOnStack(t.instance), summary, store.Run{})
		if err != nil {
			return nil, err
		}
		return r, t.auditRequest(caller, r)
	})
}
