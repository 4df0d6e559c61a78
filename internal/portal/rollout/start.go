package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	canaryDefault   = 1
	waveSizeDefault = 10
)

// verdictOrder sorts the best canaries first.
// An instance that does not change would prove nothing, and one that loses a resource is too costly to experiment on.
var verdictOrder = []model.Verdict{model.VerdictUpdates, model.VerdictUnchanged, model.VerdictDowngrade, model.VerdictRemoves}

// StartRollout deploys target by target, in the catalog's order: on each a canary, and then waves.
func (s *Service) StartRollout(ctx context.Context, caller *auth.Caller, id int64, plan model.WavePlan) (model.Rollout, error) {
	from := []model.RolloutStatus{model.RolloutPreviewed}
	return s.changeStatus(ctx, caller, id, "started", from, model.RolloutRunning, func(tx *store.Tx, rollout *store.Rollout) error {
		if plan.Canary < 0 {
			return model.Invalid("canary", "Give a number of at least 1.")
		} else if plan.WaveSize < 0 {
			return model.Invalid("waveSize", "Give a number of at least 1.")
		}
		plan.Canary, plan.WaveSize = cmp.Or(plan.Canary, canaryDefault), cmp.Or(plan.WaveSize, waveSizeDefault)
		members, err := tx.Members(ctx, id, store.EveryRow, model.MemberWaiting)
		if err != nil {
			return err
		}
		targets := model.Map(s.portal.Catalog().Targets, func(target *catalog.Target) string { return target.Name })
		if waves := planWaves(members, targets, plan); waves == 0 && len(members) > 0 {
			return model.Conflict("Every instance that could take this version is held back, by a removal or a downgrade. Allow those, or cancel the rollout.")
		} else if waves == 0 {
			return model.Conflict("No instance can take this version as it stands. See to what the preview found, and preview the rollout again.")
		}
		for _, member := range members {
			if err := tx.Put(ctx, member); err != nil {
				return err
			}
		}
		rollout.AskedBy, rollout.AskerID, rollout.Canary = caller.Name, caller.ID, plan.Canary
		return tx.Put(ctx, rollout)
	})
}

// planWaves gives each member a wave, or skips it, and returns the number of waves. No wave spans two targets.
func planWaves(members []store.Member, targets []string, plan model.WavePlan) (waves int) {
	// A target that has left the catalog has the index -1, which sorts last as a uint.
	rank := func(m store.Member) uint { return uint(slices.Index(targets, m.Target)) }
	slices.SortStableFunc(members, func(a, b store.Member) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Target, b.Target), compareVerdicts(a, b))
	})
	target, room, isCanary := "", 0, false
	for i := range members {
		member := &members[i]
		if why := whyHeldBack(member, plan); why != "" {
			member.Status, member.Message = model.MemberSkipped, why
			continue
		}
		if member.Target != target {
			waves, target, room, isCanary = waves+1, member.Target, plan.Canary, true
		} else if room == 0 {
			waves, room, isCanary = waves+1, plan.WaveSize, false
		}
		member.Wave, member.Canary, room = waves, isCanary, room-1
	}
	return waves
}

func compareVerdicts(a, b store.Member) int {
	return slices.Index(verdictOrder, a.Verdict) - slices.Index(verdictOrder, b.Verdict)
}

func whyHeldBack(member *store.Member, plan model.WavePlan) string {
	switch {
	case member.Verdict == model.VerdictDowngrade && !plan.AllowDowngrades:
		return "It is on a newer version."
	case member.Removes() && !plan.AllowRemovals:
		return "Its preview replaces or deletes something."
	}
	return ""
}

// promoteCanaries makes canaries of some of a wave's members, to replace canaries that did not deploy.
// It returns none if enough did.
func promoteCanaries(wave, canaries []store.Member, wanted int) []store.Member {
	proven := lo.CountBy(canaries, func(m store.Member) bool { return m.Status == model.MemberDone && m.DeployRun != 0 })
	slices.SortStableFunc(wave, compareVerdicts)
	promoted := wave[:min(len(wave), max(0, wanted-proven))]
	for i := range promoted {
		if promoted[i].Canary = true; len(canaries) > 0 {
			promoted[i].Wave = canaries[0].Wave
		}
	}
	return promoted
}
