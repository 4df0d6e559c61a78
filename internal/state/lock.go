package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"gocloud.dev/gcerrors"
)

// LockRequest names locks. The zero value takes one with a random name.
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
}

func (e *LockedError) Error() string {
	name := e.Stack.String()
	if e.Stack.Organization != selfManagedOrganization {
		name = e.Stack.Organization + "/" + name
	}
	return fmt.Sprintf("stack %[1]s is locked by %[2]s. Wait for that process; if it is gone, run `stackyard unlock -s %[1]s`", name, e.Holder)
}

// holder is the content of a lock file, in Pulumi's format.
type holder struct {
	PID       int       `json:"pid"`
	Username  string    `json:"username"`
	Hostname  string    `json:"hostname"`
	Timestamp time.Time `json:"timestamp"`
}

func thisProcess() holder {
	me := holder{PID: os.Getpid(), Username: strconv.Itoa(os.Getuid()), Timestamp: time.Now()}
	// A container's user often has no name.
	if account, err := user.Current(); err == nil {
		me.Username = account.Username
	}
	me.Hostname, _ = os.Hostname()
	return me
}

func (m *selfManaged) lockPrefix() string {
	return ".pulumi/locks/" + selfManagedOrganization + "/" + m.stack.Name.String() + "/"
}

// Lock follows Pulumi's protocol: look, write, and look again.
func (m *selfManaged) Lock(ctx context.Context, request LockRequest) (func() error, error) {
	keyOf := func(name string) string { return m.lockPrefix() + url.PathEscape(name) + ".json" }
	for _, name := range request.Dead {
		if err := m.removeLock(ctx, keyOf(name)); err != nil {
			return nil, err
		}
	}
	key := keyOf(cmp.Or(request.Name, uuid.NewString()))
	if err := m.checkNoOtherLock(ctx, key); err != nil {
		return nil, err
	}
	content, err := json.Marshal(thisProcess())
	if err != nil {
		return nil, err
	}
	// Once the write starts, the lock must come off again, cancelled or not.
	ctx = context.WithoutCancel(ctx)
	if err := put(ctx, m.bucket, key, content); err != nil {
		return nil, fmt.Errorf("locking stack %s: %w", m.stack.Name, err)
	}
	release := func() error { return m.removeLock(ctx, key) }
	if err := m.checkNoOtherLock(ctx, key); err != nil {
		return nil, errors.Join(err, release())
	}
	return release, nil
}

func (m *selfManaged) ForceUnlock(ctx context.Context) ([]string, error) {
	locks, err := m.locks(ctx)
	if err != nil {
		return nil, err
	}
	var released []string
	for key, description := range locks {
		if err := m.removeLock(ctx, key); err != nil {
			return released, err
		}
		released = append(released, description)
	}
	return released, nil
}

func (m *selfManaged) removeLock(ctx context.Context, key string) error {
	if err := m.bucket.Delete(ctx, key); err != nil && gcerrors.Code(err) != gcerrors.NotFound {
		return fmt.Errorf("removing the lock %s: %w", key, err)
	}
	return nil
}

func (m *selfManaged) checkNoOtherLock(ctx context.Context, own string) error {
	locks, err := m.locks(ctx)
	if err != nil {
		return err
	}
	delete(locks, own)
	for _, description := range locks {
		return &LockedError{Stack: m.stack.Name, Holder: description}
	}
	return nil
}

// locks describes the stack's locks by key.
func (m *selfManaged) locks(ctx context.Context) (map[string]string, error) {
	objects, err := list(ctx, m.bucket, m.lockPrefix())
	if err != nil {
		return nil, fmt.Errorf("listing the locks of %s: %w", m.stack.Name, err)
	}
	locks := map[string]string{}
	for _, object := range objects {
		locks[object.Key] = "an unknown process (" + strings.TrimPrefix(object.Key, m.lockPrefix()) + ")"
		var h holder
		if content, err := m.bucket.ReadAll(ctx, object.Key); err == nil && json.Unmarshal(content, &h) == nil {
			locks[object.Key] = fmt.Sprintf("%s@%s (pid %d) since %s", h.Username, h.Hostname, h.PID, h.Timestamp.Format(time.RFC3339))
		}
	}
	return locks, nil
}
