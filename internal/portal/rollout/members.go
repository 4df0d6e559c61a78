package rollout

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// whySkip says why a rollout must leave an instance alone, or returns "". own is the ID of the rollout's own open run, or 0.
func (s *Service) whySkip(ctx context.Context, tx *store.Tx, t *portal.InstanceTx, rollout *store.Rollout, member *store.Member, own int64) (string, error) {
	i := t.Instance()
	open, err := t.OpenChanges()
	other, isBusy := lo.Find(open, func(r store.Run) bool { return r.ID != own && r.Ending == "" })
	switch {
	case err != nil:
		return "", err
	case i.Forgotten:
		return "The portal has forgotten it.", nil
	case i.DestroyedAt != 0:
		return "It has been destroyed.", nil
	case i.NeedsRepair:
		return "A create was interrupted, so an administrator must repair it first.", nil
	case rollout.Trial:
		return "", nil
	case len(member.Removals) > 0 && t.IsProtected():
		return "It is protected, and the version would replace or delete something.", nil
	case isBusy:
		return fmt.Sprintf("Run %d, by %s, is still open.", other.ID, other.AskedBy), nil
	case i.Version != member.FromVersion:
		return "Its version was changed to " + i.Version + " outside this rollout.", nil
	case i.UnfinishedRun == 0:
		return "", nil
	}
	unfinished, err := store.Get[store.Run](ctx, tx.Reader, i.UnfinishedRun)
	if err != nil || unfinished.RolloutID != 0 {
		return "", err
	}
	// An upgrade starts from the deployed revision, so it would undo a person's half-applied run.
	// That is harmless only if the run edited no values and the upgrade is no downgrade from it.
	revision, err := tx.Revision(ctx, i.ID, unfinished.Revision)
	if err != nil {
		return "", err
	}
	if unfinished.Kind == model.KindDeploy && (revision.Number == i.Deployed || len(revision.Edited) == 0) && !s.isDowngrade(rollout, revision.Version) {
		return "", nil
	}
	return fmt.Sprintf("Run %d, by %s, changed it and did not finish, and the rollout would undo that.", unfinished.ID, unfinished.AskedBy), nil
}

func (s *Service) isDowngrade(rollout *store.Rollout, from string) bool {
	template := s.portal.Catalog().Template(rollout.Template)
	return !rollout.Trial && template != nil && template.IsOlder(rollout.Version, from)
}

func (s *Service) previewMember(ctx context.Context, tx *store.Tx, t *portal.InstanceTx, rollout *store.Rollout, member *store.Member) error {
	if why, err := s.whySkip(ctx, tx, t, rollout, member, 0); why != "" || err != nil {
		member.Status, member.Verdict, member.Message = model.MemberSkipped, model.VerdictBusy, why
		return err
	}
	r, err := t.PreviewUpgrade(rollout)
	switch refused, err := model.SplitRefusal(err); {
	case refused != nil && refused.Fields != nil:
		_, fields, _ := strings.Cut(refused.Error(), "\n  ")
		member.Status, member.Verdict, member.Message = model.MemberSkipped, model.VerdictNeedsInput, strings.ReplaceAll(fields, "\n  ", "\n")
	case refused != nil:
		member.Status, member.Verdict, member.Message = model.MemberSkipped, model.VerdictFails, refused.Message
	case err != nil:
		return err
	default:
		member.Status, member.PreviewRun = model.MemberPreviewing, r.ID
	}
	return nil
}

func isUpgraded(i store.Instance, rollout *store.Rollout) bool {
	return i.DestroyedAt == 0 && i.Version == rollout.Version && i.UnfinishedRun == 0
}

func (s *Service) deployMember(ctx context.Context, tx *store.Tx, t *portal.InstanceTx, rollout *store.Rollout, member *store.Member) error {
	if member.Message = ""; isUpgraded(t.Instance(), rollout) {
		member.Status, member.DeployRun = model.MemberDone, 0
		return nil
	}
	if why, err := s.whySkip(ctx, tx, t, rollout, member, 0); why != "" || err != nil {
		member.Status, member.Message = model.MemberSkipped, why
		return err
	}
	r, err := t.QueueUpgrade(rollout, member.PreviewRun)
	if refused, err := model.SplitRefusal(err); err != nil {
		return err
	} else if refused != nil {
		member.Status, member.Message = model.MemberSkipped, refused.Error()
		return nil
	}
	member.Status, member.DeployRun = model.MemberDeploying, r.ID
	return nil
}
