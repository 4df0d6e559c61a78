package portal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// edit is one instance inside a writing transaction. Every change to an instance or its runs goes through one.
type edit struct {
	ctx      context.Context
	p        *Portal
	tx       *store.Tx
	cat      *catalog.Catalog
	instance *store.Instance
}

func (p *Portal) write(ctx context.Context, do func(*store.Tx) error) error {
	defer p.rouse()
	return p.store.Write(ctx, do)
}

// rouse makes the dispatcher look at the queue now.
func (p *Portal) rouse() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *Portal) editIn(ctx context.Context, tx *store.Tx, instance *store.Instance, do func(*edit) error) error {
	return (&edit{ctx: ctx, p: p, tx: tx, cat: p.catalog(), instance: instance}).apply(do)
}

// apply stores what do makes of the instance, with the status that follows from it.
func (e *edit) apply(do func(*edit) error) error {
	instance, before := e.instance, *e.instance
	if err := do(e); err != nil {
		return err
	}
	if err := e.settle(); err != nil || reflect.DeepEqual(before, *instance) {
		return err
	}
	if before.Status != instance.Status || before.Requested != instance.Requested || before.Team != instance.Team {
		instance.UpdatedAt = e.tx.Now()
	}
	return e.put(instance)
}

// editNamed edits a live instance for a caller, who must have the right unless that is "".
func (p *Portal) editNamed(ctx context.Context, caller *auth.Caller, name string, right catalog.Right, do func(*edit) error) error {
	return p.write(ctx, func(tx *store.Tx) error {
		instance, err := live(ctx, tx.Reader, caller, name, right)
		if err != nil {
			return err
		}
		return p.editIn(ctx, tx, instance, do)
	})
}

func live(ctx context.Context, reader store.Reader, caller *auth.Caller, name string, right catalog.Right) (*store.Instance, error) {
	instance, err := visible(ctx, reader, caller, name)
	if err == nil && right != "" {
		err = caller.Must(right, instance.Team)
	}
	if err == nil && instance.Forgotten {
		err = model.Conflict("The portal does not manage %s any more. An administrator can adopt its stack, %s/%s.", instance.Name, instance.Project, instance.Stack)
	} else if err == nil && instance.DestroyedAt != 0 {
		err = model.Conflict("%s has been destroyed. Create a new instance.", instance.Name)
	}
	return instance, err
}

// ask edits an instance for a request that makes a run. A request with the key of an earlier one gets that one's run.
func (p *Portal) ask(ctx context.Context, caller *auth.Caller, name string, right catalog.Right, key string, do func(*edit) (*store.Run, error)) (view model.Run, err error) {
	err = p.write(ctx, func(tx *store.Tx) error {
		view, err = p.once(ctx, tx, caller, name, key, func() (r *store.Run, err error) {
			instance, err := live(ctx, tx.Reader, caller, name, right)
			if err != nil {
				return nil, err
			}
			err = p.editIn(ctx, tx, instance, func(e *edit) (err error) {
				r, err = do(e)
				return err
			})
			return r, err
		})
		return err
	})
	return view, err
}

func (p *Portal) once(ctx context.Context, tx *store.Tx, caller *auth.Caller, name, key string, do func() (*store.Run, error)) (model.Run, error) {
	if key != "" {
		key = auth.Hash(fmt.Sprintf("%q %q %q", caller.ID, name, key))
	}
	r, err := tx.RunOfRequest(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		if r, err = do(); err == nil && key != "" {
			r.RequestKey = key
			err = tx.Put(ctx, r)
		}
	}
	if err != nil {
		return model.Run{}, err
	}
	r, instance, err := visibleRun(ctx, tx.Reader, caller, r.ID)
	if err != nil {
		return model.Run{}, err
	}
	view, _, err := describeRun(ctx, tx.Reader, r, instance)
	return view, err
}

func (e *edit) put(records ...store.Record) error { return e.tx.Put(e.ctx, records...) }

func (e *edit) revision(number int) (*store.Revision, error) {
	return e.tx.Revision(e.ctx, e.instance.ID, number)
}

func (e *edit) openRuns() ([]store.Run, error) { return e.tx.OpenRuns(e.ctx, e.instance.ID) }

func (e *edit) audit(caller *auth.Caller, action string, runID int64, detail string) error {
	entry := caller.Entry(action, detail)
	entry.Team, entry.Instance, entry.RunID = e.instance.Team, e.instance.Name, runID
	return e.tx.Audit(e.ctx, entry)
}

func (e *edit) target() (*catalog.Target, error) { return targetOf(e.cat, e.instance) }

func targetOf(cat *catalog.Catalog, instance *store.Instance) (*catalog.Target, error) {
	target := cat.Target(instance.Target)
	if target == nil && instance.Target == catalog.Default {
		return nil, model.Conflict("%s was made before the catalog had targets. Ask the platform team to add `- name: default` to them.", instance.Name)
	} else if target == nil {
		return nil, model.Conflict("Target %s has left the catalog, and its credentials with it. Ask the platform team to put it back.", instance.Target)
	}
	return target, nil
}

// settle derives an instance's status and version.
func (e *edit) settle() error {
	i := e.instance
	revision, err := e.revision(cmp.Or(i.Deployed, i.Requested))
	if err != nil {
		return err
	}
	open, err := e.openRuns()
	if err != nil {
		return err
	}
	switch i.Version = revision.Version; {
	case i.DestroyedAt != 0:
		i.Status = model.Destroyed
	case i.FailedRun != 0:
		i.Status = model.Failed
	case i.Deployed != 0:
		i.Status = model.Ready
	default:
		i.Status = model.Draft
	}
	busy := map[string]string{model.KindDeploy: model.Deploying, model.KindDestroy: model.Destroying, model.KindRefresh: model.Refreshing}
	for _, r := range open {
		if r.Status == model.AwaitingApproval {
			i.Status = model.AwaitingApproval
		} else if status, counts := busy[r.Kind]; counts && r.Confirmed {
			i.Status = status
		}
	}
	return nil
}
