package state

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/samber/lo"
)

// Stack is one stack of a backend. It need not exist yet.
type Stack struct {
	Name Name

	driver
	backend *Backend
	ref     backend.StackReference
	// pulumi is nil until the stack exists.
	pulumi backend.Stack
}

// driver is what differs between a self-managed backend and Pulumi Cloud.
type driver interface {
	// Lock keeps other updates out until release is called.
	Lock(ctx context.Context, request LockRequest) (release func() error, err error)
	// ForceUnlock removes every lock and returns descriptions of the holders. It first calls ifRunning if a holder is
	// provably alive. Like Lock, it recovers the journal of an update that was cut short.
	ForceUnlock(ctx context.Context, ifRunning func(holder string) error) ([]string, error)
	// CheckIdle returns a LockedError if another process may be updating the stack, in which case pending operations
	// may still be in flight. dead is as in LockRequest.
	CheckIdle(ctx context.Context, dead []string) error
	// Apply runs the engine once.
	Apply(ctx context.Context, update Update) (display.ResourceChanges, error)

	create(ctx context.Context, initial *apitype.DeploymentV3) error
	replace(ctx context.Context, deployment apitype.TypedDeployment) error
	// export returns the state of a stack that exists, with its secrets still encrypted.
	export(ctx context.Context) (apitype.TypedDeployment, error)
	outputs(ctx context.Context, provider secrets.Provider) (property.Map, error)
	// unrecorded returns an update that has changed the state and is not in the history, or nil.
	unrecorded() *backend.UpdateInfo
}

// Update is one run of the engine.
type Update struct {
	backend.UpdateOperation
	Kind   apitype.UpdateKind
	DryRun bool
	// Observe sees the engine's events. On Pulumi Cloud, the steps of a refresh or a destroy lack their State.
	Observe func(engine.Event)
	// BeforeStep may refuse a step, and is never called on Pulumi Cloud. OnPlan gets a preview's plan. Either may be
	// nil.
	BeforeStep func(deploy.Step) error
	OnPlan     func(*deploy.Plan)
	// OutcomeUnknown reports whether a step that failed may have taken effect all the same. It then stays pending.
	OutcomeUnknown func(resource.URN) bool
	// PlannedCreates are the resources that a preview of the update would create, if there was a preview.
	PlannedCreates []apitype.ResourceV3
}

// Stack finds a stack by name.
func (b *Backend) Stack(ctx context.Context, name Name) (*Stack, error) {
	b.pulumi.SetCurrentProject(&workspace.Project{Name: tokens.PackageName(name.Project)})
	text := name.Stack
	if name.Organization != "" {
		text = name.Organization + "/" + name.String()
	}
	ref, err := b.pulumi.ParseStackReference(text)
	if err != nil {
		return nil, fmt.Errorf("stack %s: %w", text, err)
	}
	s := &Stack{Name: nameOf(ref), backend: b, ref: ref}
	if strings.Contains(s.Name.String(), "_") {
		if err := b.checkNoLookalike(ctx, s.Name, s.Name.String()); err != nil {
			return nil, err
		}
	}
	if b.SelfManaged() {
		s.driver = &selfManaged{stack: s, store: b.store}
	} else {
		s.driver = cloud{stack: s}
	}
	return s, s.Reload(ctx)
}

// Reload discards what was read of the stack, since Pulumi caches snapshots and the engine changes them in place.
func (s *Stack) Reload(ctx context.Context) error {
	var err error
	if s.pulumi, err = s.backend.pulumi.GetStack(ctx, s.ref); err != nil {
		return s.unreadable(ctx, err)
	}
	return nil
}

func (s *Stack) unreadable(ctx context.Context, cause error) error {
	err := fmt.Errorf("reading the state of %s: %w", s.Name, cause)
	if advice := s.restoreAdvice(ctx); advice != "" {
		return fmt.Errorf("%w\nIf the checkpoint is damaged, %s", err, advice)
	}
	return err
}

// Exists reports whether the backend has the stack.
func (s *Stack) Exists() bool { return s.pulumi != nil }

// Create makes the stack and records its secrets manager, which is nil for Pulumi Cloud's own.
func (s *Stack) Create(ctx context.Context, manager secrets.Manager) error {
	var initial *apitype.DeploymentV3
	if manager != nil {
		initial = &apitype.DeploymentV3{
			SecretsProviders: &apitype.SecretsProvidersV1{Type: manager.Type(), State: manager.State()},
		}
	}
	if err := s.create(ctx, initial); err != nil {
		return fmt.Errorf("creating stack %s: %w", s.Name, err)
	}
	return s.Reload(ctx)
}

// Remove deletes a stack that has no resources, and keeps its backups. The caller must not hold its lock.
func (s *Stack) Remove(ctx context.Context) error {
	if _, err := s.backend.pulumi.RemoveStack(ctx, s.pulumi, false, false); err != nil {
		return fmt.Errorf("removing stack %s: %w", s.Name, err)
	}
	return nil
}

// Deployment returns the stored state, with its secrets still encrypted. It is never nil.
func (s *Stack) Deployment(ctx context.Context) (*apitype.DeploymentV3, error) {
	if !s.Exists() {
		return &apitype.DeploymentV3{}, nil
	}
	stored, err := s.export(ctx)
	return stored.Deployment, err
}

// Outputs reads the stack's current outputs, opening secrets with provider.
func (s *Stack) Outputs(ctx context.Context, provider secrets.Provider) (property.Map, error) {
	if err := s.Reload(ctx); err != nil || !s.Exists() {
		return property.Map{}, err
	}
	return s.outputs(ctx, provider)
}

// Tag returns a stack tag, or "".
func (s *Stack) Tag(name string) string {
	if !s.Exists() {
		return ""
	}
	return s.pulumi.Tags()[name]
}

// SetTags adds to the stack's tags.
func (s *Stack) SetTags(ctx context.Context, tags map[string]string) error {
	merged := lo.Assign(s.pulumi.Tags(), tags)
	if maps.Equal(merged, s.pulumi.Tags()) {
		return nil
	}
	if err := s.backend.pulumi.UpdateStackTags(ctx, s.pulumi, merged); err != nil {
		return fmt.Errorf("tagging stack %s: %w", s.Name, err)
	}
	return s.Reload(ctx)
}

// LastUpdate returns the newest entry of the stack's history that match accepts, or nil.
func (s *Stack) LastUpdate(ctx context.Context, match func(backend.UpdateInfo) bool) (*backend.UpdateInfo, error) {
	if update := s.unrecorded(); update != nil && match(*update) {
		return update, nil
	}
	if s.backend.SelfManaged() {
		if mark := s.backend.store.bookmark(ctx, s.Name); mark != nil && match(mark.Update) {
			return &mark.Update, nil
		}
	}
	const pageSize = 10
	for page := 1; s.Exists(); page++ {
		updates, err := s.backend.pulumi.GetHistory(ctx, s.ref, pageSize, page)
		if err != nil {
			return nil, fmt.Errorf("reading the history of %s: %w", s.Name, err)
		}
		for _, update := range updates {
			if match(update) {
				return &update, nil
			}
		}
		if len(updates) < pageSize {
			break
		}
	}
	return nil, nil
}
