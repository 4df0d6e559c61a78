package state

import (
	"context"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"golang.org/x/sync/semaphore"
)

// referenced is the backend as stack references see it: with the journals of other stacks replayed.
type referenced struct {
	backend.Backend
	store *store
	// reading keeps references from exhausting PostgreSQL's pool: its listing holds one connection while it waits for another.
	reading *semaphore.Weighted
}

func (b *Backend) referenced() referenced {
	most := int64(parallelRequests)
	if b.isPostgres() {
		most = 1
	}
	return referenced{Backend: b.pulumi, store: b.store, reading: semaphore.NewWeighted(most)}
}

func (b referenced) GetStack(ctx context.Context, ref backend.StackReference) (backend.Stack, error) {
	if err := b.reading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer b.reading.Release(1)
	found, err := b.Backend.GetStack(ctx, ref)
	if found == nil || err != nil {
		return nil, err
	}
	r, err := b.store.read(ctx, nameOf(ref))
	if err != nil {
		return nil, err
	}
	return referencedStack{Stack: found, reading: r}, nil
}

type referencedStack struct {
	backend.Stack
	reading *reading
}

func (s referencedStack) Snapshot(ctx context.Context, provider secrets.Provider) (*deploy.Snapshot, error) {
	return openSnapshot(ctx, s.reading.state.Deployment, provider)
}

func (s referencedStack) SnapshotStackOutputs(ctx context.Context, provider secrets.Provider) (property.Map, error) {
	return openOutputs(ctx, s.reading.state.Deployment, provider)
}
