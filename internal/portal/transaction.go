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
	// moved are the runs that have come to rest, for the listeners.
	moved []int64
	// afterwards is work on other instances, which must find this one stored.
	afterwards []func() error
}

// Listener hears of each run that has ended or begun to wait, in the transaction that moved it.
type Listener func(ctx context.Context, tx *store.Tx, r *store.Run) error

// Listen adds a listener. It must come before Serve.
func (p *Portal) Listen(listener Listener) { p.listeners = append(p.listeners, listener) }

// Write runs a transaction, and then has the dispatcher look at the queue.
func (p *Portal) Write(ctx context.Context, do func(*store.Tx) error) error {
	defer p.dispatcher.Wake()
	return p.store.Write(ctx, do)
}

// Update changes the instance of an ID.
func (p *Portal) Update(ctx context.Context, tx *store.Tx, instanceID string, do func(*InstanceTx) error) error {
	instance, err := store.Get[store.Instance](ctx, tx.Reader, instanceID)
	if err != nil {
		return err
	}
	return p.update(ctx, tx, instance, do)
}

func (p *Portal) update(ctx context.Context, tx *store.Tx, instance *store.Instance, do func(*InstanceTx) error) error {
	t := &InstanceTx{ctx: ctx, p: p, tx: tx, cat: p.Catalog(), instance: instance}
	if err := t.commit(do); err != nil {
		return err
	}
	// The instance is stored by now, so these may update it too.
	for _, do := range t.afterwards {
		if err := do(); err != nil {
			return err
		}
	}
	for _, id := range lo.Uniq(t.moved) {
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

func (t *InstanceTx) then(do func() error) { t.afterwards = append(t.afterwards, do) }

// commit stores what do makes of the instance, with the status that follows from it.
func (t *InstanceTx) commit(do func(*InstanceTx) error) error {
	instance, before := t.instance, *t.instance
	if err := do(t); err != nil {
		return err
	}
	if err := t.derive(); err != nil || reflect.DeepEqual(before, *instance) {
		return err
	}
	if before.Status != instance.Status || before.Requested != instance.Requested || before.Team != instance.Team {
		instance.UpdatedAt = t.tx.Now()
	}
	return t.put(instance)
}

// updateNamed changes a live instance for a caller, who must have the right unless that is "".
func (p *Portal) updateNamed(ctx context.Context, caller *auth.Caller, name string, right catalog.Right, do func(*InstanceTx) error) error {
	return p.Write(ctx, func(tx *store.Tx) error {
		instance, err := live(ctx, tx.Reader, caller, name, right)
		if err != nil {
			return err
		}
		return p.update(ctx, tx, instance, do)
	})
}

func live(ctx context.Context, reader store.Reader, caller *auth.Caller, name string, right catalog.Right) (*store.Instance, error) {
	instance, err := visible(ctx, reader, caller, name)
	if err == nil && right != "" {
		err = caller.Must(right, instance.Team)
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

// request changes an instance for a request that makes a run. A request with the key of an earlier one gets that one's run.
func (p *Portal) request(ctx context.Context, caller *auth.Caller, name, key string, do func(*InstanceTx) (*store.Run, error)) (model.Run, error) {
	return p.once(ctx, caller, name, key, func(tx *store.Tx) (*store.Instance, error) { return live(ctx, tx.Reader, caller, name, "") }, do)
}

func (p *Portal) once(ctx context.Context, caller *auth.Caller, name, key string, find func(*store.Tx) (*store.Instance, error), do func(*InstanceTx) (*store.Run, error)) (view model.Run, err error) {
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

// Instance is for reading. Only this package's rules change it.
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
