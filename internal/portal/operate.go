package portal

import (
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
	return p.ask(ctx, caller, name, "", request.RequestKey, func(e *edit) (*store.Run, error) {
		if err := mustDestroy(caller, e.instance); err != nil {
			return nil, err
		}
		if err := mustBeOwned(e.instance); err != nil {
			return nil, err
		}
		if err := mustConfirm(e.instance, request.Confirm); err != nil {
			return nil, err
		}
		if err := e.mustNotBeEnding(); err != nil {
			return nil, err
		}
		return e.destroy(caller, "Destroy", !request.Preview)
	})
}

func (e *edit) destroy(caller *auth.Caller, summary string, confirmed bool) (*store.Run, error) {
	r, err := e.enqueue(caller, store.Run{Kind: model.KindDestroy, Revision: e.instance.Requested, Summary: summary, Confirmed: confirmed})
	if err != nil {
		return nil, err
	}
	if err := e.auditRequest(caller, r, summary); err != nil || e.instance.Attempted != 0 {
		return r, err
	}
	// No runner has touched its stack, so the preview is known to be empty.
	if r.Previewed, r.Phase = true, model.PhasePreview; !confirmed {
		return r, e.advance(r, nil)
	}
	return r, e.destroyUntouched(r)
}

func (e *edit) destroyUntouched(r *store.Run) error {
	if err := e.conclude(r, model.Succeeded, "Nothing had been deployed."); err != nil {
		return err
	}
	return e.retire()
}

// Forget removes an instance from the portal, and leaves its stack and its resources as they are.
// It is for one that has been exported, or whose state is lost.
func (p *Portal) Forget(ctx context.Context, caller *auth.Caller, name, confirm string) error {
	return p.editNamed(ctx, caller, name, "", func(e *edit) error {
		if err := caller.MustAdminister("make the portal forget an instance"); err != nil {
			return err
		}
		if err := mustConfirm(e.instance, confirm); err != nil {
			return err
		}
		if err := e.mustBeIdle(); err != nil {
			return err
		}
		if err := e.audit(caller, "forgot", 0, "stack "+e.instance.Project+"/"+e.instance.Stack+" is left as it is"); err != nil {
			return err
		}
		e.instance.Forgotten = true
		return e.retire()
	})
}

func mustRefresh(caller *auth.Caller, instance *store.Instance) error {
	return caller.Must(catalog.Edit, instance.Team)
}

// Refresh queues a reading of an instance's real resources into its state.
func (p *Portal) Refresh(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	return p.inspect(ctx, caller, name, mustRefresh, model.KindRefresh, "Refresh")
}

// CheckDrift queues a comparison of an instance's real resources with its state. It changes neither.
func (p *Portal) CheckDrift(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	return p.inspect(ctx, caller, name, mustRefresh, model.KindDrift, "Check for drift")
}

// Unlock queues the removal of a lock whose holder the portal cannot prove dead.
func (p *Portal) Unlock(ctx context.Context, caller *auth.Caller, name string) (model.Run, error) {
	mustUnlock := func(caller *auth.Caller, _ *store.Instance) error { return caller.MustAdminister("remove a lock") }
	return p.inspect(ctx, caller, name, mustUnlock, model.KindUnlock, "Unlock")
}

// inspect queues work on a stack that changes no resource, unless the same is already waiting.
func (p *Portal) inspect(ctx context.Context, caller *auth.Caller, name string, must func(*auth.Caller, *store.Instance) error, kind, summary string) (model.Run, error) {
	return p.ask(ctx, caller, name, "", "", func(e *edit) (*store.Run, error) {
		if err := must(caller, e.instance); err != nil {
			return nil, err
		}
		if e.instance.Attempted == 0 || (kind == model.KindExport && e.instance.Deployed == 0) {
			return nil, model.Conflict("%s has not been deployed yet.", e.instance.Name)
		}
		open, err := e.openRuns()
		if err != nil {
			return nil, err
		}
		if n := len(open); n > 0 && open[n-1].Kind == kind && open[n-1].Status == model.Queued && !open[n-1].Background {
			return &open[n-1], nil
		}
		r, err := e.enqueue(caller, store.Run{Kind: kind, Revision: e.instance.Attempted, Summary: summary, Confirmed: true})
		if err != nil {
			return nil, err
		}
		return r, e.auditRequest(caller, r, summary)
	})
}
