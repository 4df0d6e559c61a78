package rollout

import (
	"context"
	"fmt"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// consumerImpact is what a member's upgrade would do to one of its consumers.
type consumerImpact struct {
	name, template string
	removals       []run.Step
	// failure says why the consumer could not follow. It is empty if it can.
	failure string
}

func consumerImpacts(ctx context.Context, reader store.Reader, previewRun int64) ([]consumerImpact, error) {
	effects, err := reader.Effects(ctx, previewRun)
	impacts := make([]consumerImpact, len(effects))
	for i := 0; i < len(effects) && err == nil; i++ {
		impacts[i], err = impactOf(ctx, reader, effects[i])
	}
	return impacts, err
}

func impactOf(ctx context.Context, reader store.Reader, effect store.Effect) (consumerImpact, error) {
	instance, err := store.Get[store.Instance](ctx, reader, effect.InstanceID)
	if err != nil {
		return consumerImpact{}, err
	}
	impact := consumerImpact{name: instance.Name, template: instance.Template, failure: effect.Message}
	if effect.PreviewRun == 0 {
		return impact, nil
	}
	preview, report, err := reader.RunWithReport(ctx, effect.PreviewRun)
	if err != nil {
		return impact, err
	}
	if impact.removals = run.RemovingSteps(report.Steps); preview.Status != model.RunSucceeded {
		impact.failure = preview.Message
	}
	return impact, nil
}

// addConsumersToVerdict skips a member if one of its consumers could not follow, and gives it VerdictRemoves if one would
// lose a resource.
func addConsumersToVerdict(ctx context.Context, reader store.Reader, member *store.Member) error {
	if member.Status != model.MemberWaiting {
		return nil
	}
	impacts, err := consumerImpacts(ctx, reader, member.PreviewRun)
	var notes []string
	for _, impact := range impacts {
		if impact.failure != "" {
			member.Status, member.Verdict, member.Message = model.MemberSkipped, model.VerdictFails, fmt.Sprintf("%s, which uses it, could not follow: %s", impact.name, impact.failure)
			return err
		} else if len(impact.removals) > 0 {
			notes = append(notes, fmt.Sprintf("%s, which uses it, would lose %s.", impact.name, impact.removals[0].Name))
		}
	}
	if len(notes) > 0 && member.Verdict != model.VerdictDowngrade {
		member.Verdict, member.Message = model.VerdictRemoves, strings.Join(notes, "\n")
	}
	return err
}
