package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// LockRequest describes the lock to take. The zero value takes one with a random name.
type LockRequest struct {
	// Name must be unique to this process.
	Name string
	// Dead names locks whose holders are known to have ended.
	Dead []string
}

// LockedError means that another process holds a stack.
type LockedError struct {
	Stack  Name
	Holder string
	// Running means that the holder is provably alive.
	Running bool
}

func (e *LockedError) Error() string {
	name := e.Stack.String()
	if e.Running {
		return fmt.Sprintf("stack %s is locked by %s, which is still running on this machine. Wait for that process, or stop it", name, e.Holder)
	}
	if e.Stack.Organization != selfManagedOrganization {
		name = e.Stack.Organization + "/" + name
	}
	return fmt.Sprintf("stack %[1]s is locked by %[2]s. Wait for that process; if it is gone, run `stackyard unlock -s %[1]s`", name, e.Holder)
}

// lock is one of a stack's lock files.
type lock struct {
	key, holder string
	liveness    liveness
}

func (m *selfManaged) lockPrefix() string { return locksFolder + m.stack.Name.String() + "/" }

func (m *selfManaged) lockKey(name string) string {
	return m.lockPrefix() + url.PathEscape(name) + ".json"
}

// Lock takes the stack's lock. It removes the locks of holders that are known to be dead, and recovers their journals.
func (m *selfManaged) Lock(ctx context.Context, request LockRequest) (func() error, error) {
	m.ownLock = m.lockKey(cmp.Or(request.Name, uuid.NewString()))
	release, released, err := m.takeOver(ctx, m.ownLock, m.isDead(request.Dead))
	for _, l := range released {
		m.stack.backend.notef("Released the lock of %s, which has ended", l.holder)
	}
	return release, err
}

func (m *selfManaged) CheckIdle(ctx context.Context, dead []string) error {
	_, err := m.otherLocks(ctx, m.ownLock, m.isDead(dead))
	return err
}

// isDead returns a test for the locks that are in names, or whose holder has provably ended.
func (m *selfManaged) isDead(names []string) func(lock) bool {
	return func(l lock) bool {
		return l.liveness == dead || slices.ContainsFunc(names, func(name string) bool { return m.lockKey(name) == l.key })
	}
}

// takeOver follows Pulumi's protocol: list the locks, write ours, and list them again. The removable locks stay until
// recovery has succeeded, so that a failed recovery still keeps Pulumi's CLI out.
func (m *selfManaged) takeOver(ctx context.Context, key string, removable func(lock) bool) (release func() error, released []lock, err error) {
	if _, err := m.otherLocks(ctx, key, removable); err != nil {
		return nil, nil, err
	}
	content, err := json.Marshal(thisProcess(m.stack.Name))
	if err != nil {
		return nil, nil, err
	}
	// Once the write starts, the lock must be released even if ctx is cancelled.
	ctx = context.WithoutCancel(ctx)
	release = func() error {
		if m.journalLeft {
			return nil
		}
		return m.store.remove(ctx, key)
	}
	putErr := m.store.put(ctx, m.stack.Name, key, content)
	// Check for other locks before putErr: a process that won the race may be why the write failed.
	if released, err = m.otherLocks(ctx, key, removable); err == nil && putErr != nil {
		err = fmt.Errorf("locking stack %s: %w", m.stack.Name, putErr)
	}
	if err == nil {
		err = m.recover(ctx)
	}
	if err == nil {
		err = m.removeLocks(ctx, released)
	}
	if err != nil {
		return nil, nil, errors.Join(err, release())
	}
	return release, released, nil
}

func (m *selfManaged) ForceUnlock(ctx context.Context, ifRunning func(holder string) error) ([]string, error) {
	locks, err := m.locks(ctx)
	if err != nil {
		return nil, err
	}
	journals, err := findJournals(ctx, m.store, m.stack.Name)
	if err != nil {
		return nil, err
	}
	alive := slices.IndexFunc(locks, func(l lock) bool { return l.liveness == running })
	if alive >= 0 {
		if err := ifRunning(locks[alive].holder); err != nil {
			return nil, err
		}
	}
	if alive >= 0 || len(journals) == 0 {
		err = m.removeLocks(ctx, locks)
	} else {
		var release func() error
		wasSeen := func(l lock) bool {
			return slices.ContainsFunc(locks, func(seen lock) bool { return seen.key == l.key })
		}
		if release, _, err = m.takeOver(ctx, m.lockKey(uuid.NewString()), wasSeen); err == nil {
			err = release()
		}
	}
	if err != nil {
		return nil, err
	}
	var holders []string
	for _, l := range locks {
		holders = append(holders, l.holder)
	}
	return holders, nil
}

func (m *selfManaged) removeLocks(ctx context.Context, locks []lock) error {
	for _, l := range locks {
		if err := m.store.remove(ctx, l.key); err != nil {
			return err
		}
	}
	return nil
}

// otherLocks returns the locks besides our own, and fails unless all of them are removable.
func (m *selfManaged) otherLocks(ctx context.Context, own string, removable func(lock) bool) ([]lock, error) {
	locks, err := m.locks(ctx)
	locks = slices.DeleteFunc(locks, func(l lock) bool { return l.key == own })
	for _, l := range locks {
		if !removable(l) {
			return nil, &LockedError{Stack: m.stack.Name, Holder: l.holder, Running: l.liveness == running}
		}
	}
	return locks, err
}

func (m *selfManaged) locks(ctx context.Context) ([]lock, error) {
	keys, err := m.store.keys(ctx, m.lockPrefix())
	if err != nil {
		return nil, fmt.Errorf("listing the locks of %s: %w", m.stack.Name, err)
	}
	var locks []lock
	for _, key := range keys {
		name := strings.TrimPrefix(key, m.lockPrefix())
		// Pulumi does not look into folders either, and some stores list a folder as an object.
		if name == "" || strings.Contains(name, "/") {
			continue
		}
		l := lock{key: key, holder: "an unknown process (" + name + ")"}
		var h holder
		if content, err := m.store.bucket.ReadAll(ctx, key); isMissing(err) {
			// Its holder has just released it.
			continue
		} else if err == nil && json.Unmarshal(content, &h) == nil {
			l.holder, l.liveness = h.String(), h.liveness()
		}
		locks = append(locks, l)
	}
	return locks, nil
}
