package portal

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// InstanceTx is one instance inside a writing transaction. Every change to an instance or its runs goes through one.
type InstanceTx struct {
	ctx      context.Context
	p        *Portal
	tx       *store.Tx
	cat      *catalog.Catalog
	instance *store.Instance
	// runsAtRest are the runs that have ended or begun to wait, for the listeners.
	runsAtRest []int64
	// deferred is work on other instances, which runs once this instance has been stored.
	deferred []func() error
}

// Listener is called for each run that has ended or begun to wait for a person, in the transaction that changed its status.
type Listener func(ctx context.Context, tx *store.Tx, r *store.Run) error

// Listen adds a listener. Call it before Serve.
func (p *Portal) Listen(listener Listener) { p.listeners = append(p.listeners, listener) }

// Write runs a transaction, and then wakes the dispatcher in case a run was queued.
func (p *Portal) Write(ctx context.Context, do func(*store.Tx) error) error {
	defer p.dispatcher.Wake()
	return p.store.Write(ctx, do)
}

// Update loads an instance, calls do on it, and stores it.
func (p *Portal) Update(ctx context.Context, tx *store.Tx, instanceID string, do func(*InstanceTx) error) error {
	instance, err := store.Get[store.Instance](ctx, tx.Reader, instanceID)
	if err != nil {
		return err
	}
	return p.update(ctx, tx, instance, do)
}

func (p *Portal) update(ctx context.Context, tx *store.Tx, instance *store.Instance, do func(*InstanceTx) error) error {
	t := &InstanceTx{ctx: ctx, p: p, tx: tx, cat: p.Catalog(), instance: instance}
	if err := t.applyAndSave(do); err != nil {
		return err
	}
	// The instance is stored by now, so the deferred work may update it too.
	for _, do := range t.deferred {
		if err := do(); err != nil {
			return err
		}
	}
	for _, id := range lo.Uniq(t.runsAtRest) {
		for _, listener := range p.listeners {
			r, err := store.Get[store.Run](ctx, tx.Reader, id)
			if err == nil {
				err = listener(ctx, tx, r)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *InstanceTx) afterSave(do func() error) { t.deferred = append(t.deferred, do) }

// applyAndSave calls do, recomputes the instance's status, and stores the instance if it changed.
func (t *InstanceTx) applyAndSave(do func(*InstanceTx) error) error {
	instance, before := t.instance, *t.instance
	if err := do(t); err != nil {
		return err
	}
	if err := t.deriveStatus(); err != nil || reflect.DeepEqual(before, *instance) {
		return err
	}
	if before.Status != instance.Status || before.Requested != instance.Requested || before.Team != instance.Team {
		instance.UpdatedAt = t.tx.Now()
	}
	return t.put(instance)
}

// updateNamed changes a live instance in a new transaction. The caller must have the right, unless it is "".
func (p *Portal) updateNamed(ctx context.Context, caller *auth.Caller, name string, right catalog.Right, do func(*InstanceTx) error) error {
	return p.Write(ctx, func(tx *store.Tx) error {
		instance, err := findLive(ctx, tx.Reader, caller, name, right)
		if err != nil {
			return err
		}
		return p.update(ctx, tx, instance, do)
	})
}

func findLive(ctx context.Context, reader store.Reader, caller *auth.Caller, name string, right catalog.Right) (*store.Instance, error) {
	instance, err := findVisible(ctx, reader, caller, name)
	if err == nil && right != "" {
		err = caller.Require(right, instance.Team)
	}
	switch {
	case err != nil:
	case instance.Forgotten:
		err = model.Conflict("The portal does not manage %s any more. An administrator can adopt its stack, %s/%s.", instance.Name, instance.Project, instance.Stack)
	case isDiscarded(instance.InstanceRow):
		err = model.Conflict("%s was discarded before it was deployed. Create a new instance.", instance.Name)
	case instance.DestroyedAt != 0:
		err = model.Conflict("%s has been destroyed. Create a new instance.", instance.Name)
	}
	return instance, err
}

// handleRequest calls do on a live instance, and returns the run that do queues.
// A request that repeats an earlier one's key gets the earlier run instead.
func (p *Portal) handleRequest(ctx context.Context, caller *auth.Caller, name, key string, do func(*InstanceTx) (*store.Run, error)) (model.Run, error) {
	return p.handleIdempotently(ctx, caller, name, key, func(tx *store.Tx) (*store.Instance, error) { return findLive(ctx, tx.Reader, caller, name, "") }, do)
}

func (p *Portal) handleIdempotently(ctx context.Context, caller *auth.Caller, name, key string, find func(*store.Tx) (*store.Instance, error), do func(*InstanceTx) (*store.Run, error)) (view model.Run, err error) {
	if key != "" {
		key = auth.Hash(fmt.Sprintf("%q %q %q", caller.ID, name, key))
	}
	err = p.Write(ctx, func(tx *store.Tx) error {
		r, err := tx.RunOfRequest(ctx, key)
		if errors.Is(err, store.ErrNotFound) {
			var instance *store.Instance
			if instance, err = find(tx); err != nil {
				return err
			}
			err = p.update(ctx, tx, instance, func(t *InstanceTx) (err error) {
				if r, err = do(t); err != nil || key == "" {
					return err
				}
				r.RequestKey = key
				return t.put(r)
			})
		}
		if err == nil {
			view, err = viewVisibleRun(ctx, tx.Reader, caller, r.ID)
		}
		return err
	})
	return view, err
}

// Instance returns a copy of the instance, since only this package may change it.
func (t *InstanceTx) Instance() store.Instance { return *t.instance }

func (t *InstanceTx) put(records ...store.Record) error { return t.tx.Put(t.ctx, records...) }

func (t *InstanceTx) revision(number int) (*store.Revision, error) {
	return t.tx.Revision(t.ctx, t.instance.ID, number)
}

func (t *InstanceTx) run(id int64) (*store.Run, error) {
	return store.Get[store.Run](t.ctx, t.tx.Reader, id)
}

func (t *InstanceTx) openRuns() ([]store.Run, error) { return t.tx.OpenRuns(t.ctx, t.instance.ID) }

// OpenChanges are the deployments and destroys that have not ended, oldest first.
func (t *InstanceTx) OpenChanges() ([]store.Run, error) {
	open, err := t.openRuns()
	return slices.DeleteFunc(open, func(r store.Run) bool { return !r.Kind.ChangesResources() }), err
}

func (t *InstanceTx) audit(caller *auth.Caller, action string, runID int64, detail string) error {
	entry := caller.Entry(action, detail)
	entry.Team, entry.Target, entry.Instance, entry.RunID = t.instance.Team, t.instance.Target, t.instance.Name, runID
	return t.tx.Audit(t.ctx, entry)
}

func (t *InstanceTx) target() (*catalog.Target, error) {
	return targetOf(t.cat, t.instance.InstanceRow)
}

func targetOf(cat *catalog.Catalog, instance store.InstanceRow) (*catalog.Target, error) {
	target := cat.Target(instance.Target)
	if target == nil && instance.Target == catalog.Default {
		return nil, model.Conflict("%s was made before the catalog had targets. Ask the platform team to add `- name: default` to them.", instance.Name)
	} else if target == nil {
		return nil, model.Conflict("Target %s has left the catalog, and its credentials with it. Ask the platform team to put it back.", instance.Target)
	}
	return target, nil
}
