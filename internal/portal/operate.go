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

func mustConfirm(instance *store.Instance, typed string) error {
	if strings.TrimSpace(typed) != instance.Name {
		return model.Invalid("confirm", "Type the instance's name, %s, to confirm.", instance.Name)
	}
	return nil
}

// mustDestroy lets someone who may only create free the name and the quota of an instance that has never had a resource.
func mustDestroy(caller *auth.Caller, instance *store.Instance) error {
	if instance.Attempted == 0 && caller.May(catalog.Create, instance.Team) {
		return nil
	}
	return caller.Must(catalog.Destroy, instance.Team)
}

// Destroy queues the deletion of an instance's resources, and then of the instance.
func (p *Portal) Destroy(ctx context.Context, caller *auth.Caller, name string, request model.DestroyRequest) (model.Run, error) {
	return p.request(ctx, caller, name, request.RequestKey, func(t *InstanceTx) (*store.Run, error) {
		if err := mustDestroy(caller, t.instance); err != nil {
			return nil, err
		}
		if err := mustBeOwned(t.instance); err != nil {
			return nil, err
		}
		if err := mustConfirm(t.instance, request.Confirm); err != nil {
			return nil, err
		}
		if err := cmp.Or(t.mustNotBeEnding(), t.mustNotBeKept()); err != nil {
			return nil, err
		}
		return t.destroy(caller, "Destroy", termsOf(request.Asking))
	})
}

func (t *InstanceTx) destroy(caller *auth.Caller, summary string, terms store.Terms) (*store.Run, error) {
	r, err := t.enqueue(caller, model.KindDestroy, onStack(t.instance), summary, store.Run{Terms: terms})
	if err != nil {
		return nil, err
	}
	if err := t.auditRequest(caller, r); err != nil || t.instance.Attempted != 0 {
		return r, err
	}
	// No runner has touched its stack, so the preview is known to be empty.
	r.Phase = model.PhasePreview
	return r, t.advance(r, &store.Report{ID: r.ID})
}

// Forget removes an instance from the portal, and leaves its stack and its resources as they are.
// It is for one that has been exported, or whose state is lost.
func (p *Portal) Forget(ctx context.Context, caller *auth.Caller, name, confirm string) error {
	return p.updateNamed(ctx, caller, name, "", func(t *InstanceTx) error {
		if err := caller.MustAdminister("make the portal forget an instance"); err != nil {
			return err
		}
		if err := mustConfirm(t.instance, confirm); err != nil {
			return err
		}
		if err := cmp.Or(t.mustBeIdle(), t.mustNotBeKept()); err != nil {
			return err
		}
		if err := t.audit(caller, "forgot", 0, "stack "+t.instance.Project+"/"+t.instance.Stack+" is left as it is"); err != nil {
			return err
		}
		t.instance.Forgotten = true
		return t.retire()
	})
}

func mustRefresh(caller *auth.Caller, instance *store.Instance) error {
	return caller.Must(catalog.Edit, instance.Team)
}

// Refresh queues a reading of an instance's real resources into its state.
func (p *Portal) Refresh(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	return p.inspect(ctx, caller, name, mustRefresh, model.KindRefresh, "Refresh")
}

// CheckDrift queues a comparison of an instance's real resources with what was deployed. It changes nothing.
func (p *Portal) CheckDrift(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	return p.inspect(ctx, caller, name, mustRefresh, model.KindDrift, "Check for drift")
}

// Unlock queues the removal of a lock whose holder the portal cannot prove dead.
func (p *Portal) Unlock(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	mustUnlock := func(caller *auth.Caller, _ *store.Instance) error { return caller.MustAdminister("remove a lock") }
	return p.inspect(ctx, caller, name, mustUnlock, model.KindUnlock, "Unlock")
}

// inspect queues work on a stack that changes no resource, unless the same is already waiting.
func (p *Portal) inspect(ctx context.Context, caller *auth.Caller, name string, must func(*auth.Caller, *store.Instance) error, kind model.RunKind, summary string) (model.Run, error) {
	return p.request(ctx, caller, name, "", func(t *InstanceTx) (*store.Run, error) {
		if err := must(caller, t.instance); err != nil {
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
		r, err := t.enqueue(caller, kind, onStack(t.instance), summary, store.Run{})
		if err != nil {
			return nil, err
		}
		return r, t.auditRequest(caller, r)
	})
}
