package state

import (
	"context"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"golang.org/x/sync/semaphore"
)

// referenceBackend is the backend that stack references read. It replays the journals of the referenced stacks.
type referenceBackend struct {
	backend.Backend
	store *store
	// readers limits concurrent reads, which could deadlock on PostgreSQL's pool: its listing holds one connection
	// while it waits for another.
	readers *semaphore.Weighted
}

func (b *Backend) forReferences() referenceBackend {
	most := int64(parallelRequests)
	if b.isPostgres() {
		most = 1
	}
	return referenceBackend{Backend: b.pulumi, store: b.store, readers: semaphore.NewWeighted(most)}
}

func (b referenceBackend) GetStack(ctx context.Context, ref backend.StackReference) (backend.Stack, error) {
	if err := b.readers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer b.readers.Release(1)
	found, err := b.Backend.GetStack(ctx, ref)
	if found == nil || err != nil {
		return nil, err
	}
	r, err := b.store.read(ctx, nameOf(ref))
	if err != nil {
		return nil, err
	}
	return referencedStack{Stack: found, stored: r}, nil
}

type referencedStack struct {
	backend.Stack
	stored *storedState
}

func (s referencedStack) Snapshot(ctx context.Context, provider secrets.Provider) (*deploy.Snapshot, error) {
	return openSnapshot(ctx, s.stored.state.Deployment, provider)
}

func (s referencedStack) SnapshotStackOutputs(ctx context.Context, provider secrets.Provider) (property.Map, error) {
	return openOutputs(ctx, s.stored.state.Deployment, provider)
}
