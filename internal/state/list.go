package state

import (
	"context"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
)

// Summary describes a stack without opening it.
type Summary struct {
	Name       Name
	Resources  int
	LastUpdate *time.Time
}

// List returns the stacks of every project.
func (b *Backend) List(ctx context.Context) ([]Summary, error) {
	var summaries []Summary
	var token backend.ContinuationToken
	for {
		page, next, err := b.pulumi.ListStacks(ctx, backend.ListStacksFilter{}, token)
		if err != nil {
			return nil, fmt.Errorf("listing stacks: %w", err)
		}
		for _, stack := range page {
			summary := Summary{Name: nameOf(stack.Name()), LastUpdate: stack.LastUpdate()}
			if count := stack.ResourceCount(); count != nil {
				summary.Resources = *count
			}
			summaries = append(summaries, summary)
		}
		if next == nil {
			return summaries, nil
		}
		token = next
	}
}
