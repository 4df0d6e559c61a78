package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// consumerFate is what a member's preview foresees for an instance that uses it.
type consumerFate struct {
	name, template string
	removals       []run.Step
	// failure is empty if it can take the change.
	failure string
}

func fatesBelow(ctx context.Context, reader store.Reader, previewRun int64) ([]consumerFate, error) {
	effects, err := reader.Effects(ctx, previewRun)
	fates := make([]consumerFate, len(effects))
	for i := 0; i < len(effects) && err == nil; i++ {
		fates[i], err = fateOf(ctx, reader, effects[i])
	}
	return fates, err
}

func fateOf(ctx context.Context, reader store.Reader, effect store.Effect) (consumerFate, error) {
	instance, err := store.Get[store.Instance](ctx, reader, effect.InstanceID)
	if err != nil {
		return consumerFate{}, err
	}
	fate := consumerFate{name: instance.Name, template: instance.Template, failure: effect.Message}
	if effect.PreviewRun == 0 {
		return fate, nil
	}
	preview, previewErr := store.Get[store.Run](ctx, reader, effect.PreviewRun)
	report, err := reader.ReportOf(ctx, effect.PreviewRun)
	if err := errors.Join(previewErr, err); err != nil {
		return fate, err
	}
	if fate.removals = lo.Filter(report.Steps, func(step run.Step, _ int) bool { return step.Removes() }); preview.Status != model.RunSucceeded {
		fate.failure = preview.Message
	}
	return fate, nil
}

// judgeConsumers holds a member back for what would befall the instances that use it.
func judgeConsumers(ctx context.Context, reader store.Reader, member *store.Member) error {
	if member.Status != model.MemberWaiting {
		return nil
	}
	fates, err := fatesBelow(ctx, reader, member.PreviewRun)
	var notes []string
	for _, fate := range fates {
		if fate.failure != "" {
			member.Status, member.Verdict, member.Message = model.MemberSkipped, model.VerdictFails, fmt.Sprintf("%s, which uses it, could not follow: %s", fate.name, fate.failure)
			return err
		} else if len(fate.removals) > 0 {
			notes = append(notes, fmt.Sprintf("%s, which uses it, would lose %s.", fate.name, fate.removals[0].Name))
		}
	}
	if len(notes) > 0 && member.Verdict != model.VerdictDowngrade {
		member.Verdict, member.Message = model.VerdictRemoves, strings.Join(notes, "\n")
	}
	return err
}
