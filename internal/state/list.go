package state

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
)

// Summary describes a stack without opening it.
type Summary struct {
	Name       Name
	Resources  int
	LastUpdate *time.Time
	// Unreadable is the error from reading the stack. If it is set, only Name is known.
	Unreadable error
}

// List returns the stacks of every project.
func (b *Backend) List(ctx context.Context) ([]Summary, error) {
	var summaries []Summary
	var token backend.ContinuationToken
	for {
		page, next, err := b.pulumi.ListStacks(ctx, backend.ListStacksFilter{}, token)
		if err != nil && b.SelfManaged() {
			return b.listOneByOne(ctx)
		} else if err != nil {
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
			return summaries, b.addJournals(ctx, summaries)
		}
		token = next
	}
}

// addJournals corrects the summaries of stacks whose checkpoints are behind their journals.
func (b *Backend) addJournals(ctx context.Context, summaries []Summary) error {
	if !b.SelfManaged() {
		return nil
	}
	keys, err := b.store.keys(ctx, journalsFolder)
	if err != nil {
		return fmt.Errorf("listing journals: %w", err)
	}
	for i, summary := range summaries {
		if slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, journalPrefix(summary.Name)) }) {
			summaries[i].Unreadable = b.summarize(ctx, &summaries[i])
		}
	}
	return nil
}

// listOneByOne reads each stack separately, so that one damaged checkpoint does not hide the other stacks.
func (b *Backend) listOneByOne(ctx context.Context) ([]Summary, error) {
	refs, _, err := b.pulumi.ListStackNames(ctx, backend.ListStackNamesFilter{}, nil)
	if err != nil {
		return nil, fmt.Errorf("listing stacks: %w", err)
	}
	summaries := make([]Summary, len(refs))
	for i, ref := range refs {
		summaries[i].Name = nameOf(ref)
		summaries[i].Unreadable = b.summarize(ctx, &summaries[i])
	}
	return summaries, nil
}

func (b *Backend) summarize(ctx context.Context, summary *Summary) error {
	stack, err := b.Stack(ctx, summary.Name)
	if err != nil {
		return err
	}
	deployment, err := stack.Deployment(ctx)
	if err != nil {
		return err
	}
	summary.Resources = len(deployment.Resources)
	if updated := deployment.Manifest.Time; !updated.IsZero() {
		summary.LastUpdate = &updated
	}
	return nil
}
