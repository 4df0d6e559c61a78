package portal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// rolloutBatch bounds the runs that one rollout has open, and so the length of its transactions.
const rolloutBatch = 50

// advanceRollouts needs no leader: each step is decided afresh inside a transaction.
func (p *Portal) advanceRollouts(ctx context.Context) error {
	rollouts, err := p.store.Rollouts(ctx, everyRow, model.Previewing, model.Running, model.Stopped)
	for _, rollout := range rollouts {
		// Most looks find nothing to do, and need not wait for a turn to write.
		step, lookErr := p.nextStep(ctx, p.store.Reader, rollout.ID)
		if step != nil {
			lookErr = p.write(ctx, func(tx *store.Tx) error {
				step, err := p.nextStep(ctx, tx.Reader, rollout.ID)
				if step == nil {
					return err
				}
				return step(tx)
			})
		}
		err = errors.Join(err, lookErr)
	}
	return err
}

// nextStep returns nil if a rollout has only to wait.
func (p *Portal) nextStep(ctx context.Context, reader store.Reader, id int64) (func(*store.Tx) error, error) {
	rollout, err := store.Get[store.Rollout](ctx, reader, id)
	if err != nil {
		return nil, err
	}
	busy, err := reader.Members(ctx, id, rolloutBatch, model.Previewing, model.Deploying)
	if err != nil {
		return nil, err
	}
	next, then, begin := model.Pending, model.Previewed, (*edit).previewMember
	switch rollout.Status {
	case model.Previewing:
	case model.Running:
		next, then, begin = model.Waiting, model.Finished, (*edit).deployMember
	case model.Stopped:
		if recallable, err := anyRecallable(ctx, reader, busy); !recallable {
			return nil, err
		}
		return func(tx *store.Tx) error { return p.recall(ctx, tx, rollout) }, nil
	default:
		return nil, nil
	}
	due, err := reader.Members(ctx, id, rolloutBatch-len(busy), next)
	if err != nil {
		return nil, err
	}
	if len(busy)+len(due) == 0 {
		return func(tx *store.Tx) error {
			rollout.Status, rollout.UpdatedAt = then, p.store.Now()
			return tx.Put(ctx, rollout)
		}, nil
	}
	if warning := deprecation(p.catalog(), rollout.Template, rollout.Version); warning != "" && rollout.Status == model.Running {
		return func(tx *store.Tx) error {
			rollout.Status, rollout.Message, rollout.UpdatedAt = model.Stopped, warning, p.store.Now()
			return tx.Put(ctx, rollout)
		}, nil
	}
	wave := slices.MinFunc(slices.Concat(busy, due), func(a, b store.Member) int { return a.Wave - b.Wave }).Wave
	if due = slices.DeleteFunc(due, func(m store.Member) bool { return m.Wave != wave }); len(due) == 0 {
		return nil, nil
	}
	return func(tx *store.Tx) error {
		for _, member := range due {
			if err := p.editMember(ctx, tx, &member, func(e *edit) error { return begin(e, rollout, &member) }); err != nil {
				return err
			}
			if err := tx.Put(ctx, member); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func (p *Portal) editMember(ctx context.Context, tx *store.Tx, member *store.Member, do func(*edit) error) error {
	instance, err := store.Get[store.Instance](ctx, tx.Reader, member.InstanceID)
	if err != nil {
		return err
	}
	return p.editIn(ctx, tx, instance, do)
}

func askerOf(rollout *store.Rollout) *auth.Caller {
	return auth.Named(rollout.AskerID, rollout.AskedBy)
}

// upgrade gives what last succeeded at the rollout's version, or a refusal.
func (e *edit) upgrade(rollout *store.Rollout) (*store.Revision, *model.Error, error) {
	if e.instance.DestroyedAt != 0 {
		return nil, &model.Error{Message: "It has been destroyed."}, nil
	}
	base, err := e.revision(e.instance.Deployed)
	if err != nil {
		return nil, nil, err
	}
	revision, _, err := e.revise(base, rollout.ReleaseID, model.Values{}, nil)
	if refused, is := errors.AsType[*model.Error](err); is {
		return nil, refused, nil
	}
	return revision, nil, err
}

func (e *edit) previewMember(rollout *store.Rollout, member *store.Member) error {
	revision, refused, err := e.upgrade(rollout)
	if err != nil {
		return err
	}
	if refused != nil {
		member.Status, member.Verdict, member.Message = model.Skipped, model.VerdictFails, refused.Message
		if refused.Fields != nil {
			keys := slices.Sorted(maps.Keys(refused.Fields))
			member.Verdict, member.Message = model.VerdictNeedsInput, strings.Join(model.Map(keys, func(field string) string {
				return strings.TrimPrefix(field, model.ParameterField) + ": " + refused.Fields[field]
			}), "\n")
		}
		return nil
	}
	if err := e.record(askerOf(rollout), revision); err != nil {
		return err
	}
	r, err := e.enqueue(askerOf(rollout), store.Run{
		Kind: model.KindPreview, Revision: revision.Number, Summary: "Preview " + rollout.Version + " for a rollout", Background: true, RolloutID: rollout.ID,
	})
	if err == nil {
		member.Status, member.PreviewRun = model.Previewing, r.ID
	}
	return err
}

func (e *edit) deployMember(rollout *store.Rollout, member *store.Member) error {
	i := e.instance
	latest, err := e.revision(i.Requested)
	if err != nil {
		return err
	}
	revision, refused, err := e.upgrade(rollout)
	if err != nil {
		return err
	}
	open, err := e.openRuns()
	if err != nil {
		return err
	}
	// After its own failure the rollout may try again. It never overrides what an owner has asked for.
	isOwn := member.DeployRun != 0 && latest.ReleaseID == rollout.ReleaseID && slices.Equal(latest.AuthorIDs, []string{rollout.AskerID})
	switch member.Message = ""; {
	case i.DestroyedAt == 0 && i.Version == rollout.Version && i.Requested == i.Deployed:
		member.Status = model.Done
	case refused != nil:
		member.Status, member.Message = model.Skipped, refused.Error()
	case i.Version != member.FromVersion:
		member.Status, member.Message = model.Skipped, "Its owners have changed its version since the preview."
	case slices.ContainsFunc(open, func(r store.Run) bool { return changesResources(&r) && r.Confirmed }),
		!isOwn && (i.Requested != i.Deployed || i.FailedRun != 0):
		member.Status, member.Message = model.Skipped, "Its owners have a change of their own that has not succeeded."
	default:
		return e.queueMember(rollout, member, revision)
	}
	return nil
}

func (e *edit) queueMember(rollout *store.Rollout, member *store.Member, revision *store.Revision) error {
	preview, err := store.Get[store.Run](e.ctx, e.tx.Reader, member.PreviewRun)
	if err != nil {
		return err
	}
	previewed, err := e.revision(preview.Revision)
	if err != nil {
		return err
	}
	copyPins(revision, previewed)
	if err := e.record(askerOf(rollout), revision); err != nil {
		return err
	}
	r, err := e.deploy(askerOf(rollout), revision, store.Run{
		Summary: fmt.Sprintf("Change version to %s, in rollout %d", rollout.Version, rollout.ID), Confirmed: true, Background: true, RolloutID: rollout.ID,
	})
	if err == nil {
		member.Status, member.DeployRun = model.Deploying, r.ID
	}
	return err
}

func (e *edit) memberOf(r *store.Run) (*store.Member, error) {
	return store.Get[store.Member](e.ctx, e.tx.Reader, store.MemberID(r.RolloutID, r.InstanceID))
}

// unexpectedRemoval describes what a deployment would lose beyond what the rollout's preview showed, if anything.
func (e *edit) unexpectedRemoval(r *store.Run, steps []run.Step) (string, error) {
	member, err := e.memberOf(r)
	if err != nil {
		return "", err
	}
	for _, step := range steps {
		if step.Removes() && !slices.Contains(member.Removals, step.URN) {
			return fmt.Sprintf("It would now %s %s (%s), which the rollout's preview did not show. Nothing was changed.", step.Action, step.Name, step.Type), nil
		}
	}
	return "", nil
}

// reportToRollout records how one of a rollout's runs ended.
func (e *edit) reportToRollout(r *store.Run, steps []run.Step) error {
	member, err := e.memberOf(r)
	if err != nil {
		return err
	}
	rollout, err := store.Get[store.Rollout](e.ctx, e.tx.Reader, r.RolloutID)
	if err != nil {
		return err
	}
	switch member.Message = r.Message; {
	case r.Kind == model.KindPreview && r.Status != model.Succeeded:
		member.Status, member.Verdict = model.Skipped, model.VerdictFails
	case r.Kind == model.KindPreview:
		member.Status, member.Verdict, member.Removals = model.Waiting, model.VerdictUnchanged, removalsOf(steps)
		if len(member.Removals) > 0 {
			member.Verdict = model.VerdictRemoves
		} else if len(steps) > 0 {
			member.Verdict = model.VerdictUpdates
		}
	case r.Status == model.Succeeded:
		member.Status, member.Message = model.Done, ""
	case r.Status == model.Cancelled && r.Message == recalled:
		member.Status, member.Message = model.Waiting, ""
	case r.Status == model.Superseded, r.Status == model.Cancelled && !hasApplied(r):
		member.Status = model.Skipped
	default:
		member.Status = model.Failed
		if rollout.Status == model.Running {
			rollout.Status, rollout.UpdatedAt = model.Stopped, e.tx.Now()
			rollout.Message = fmt.Sprintf("Run %d of %s did not succeed: %s", r.ID, member.Name, cmp.Or(r.Message, r.Status))
		}
	}
	return e.put(member, rollout)
}

// recalled is the message of a run that its rollout took back, and will make again if it resumes.
const recalled = "Its rollout halted before this began."

// isHalted reports whether a run belongs to a rollout that wants nothing more begun.
func (e *edit) isHalted(r *store.Run) (bool, error) {
	if r.RolloutID == 0 {
		return false, nil
	}
	rollout, err := store.Get[store.Rollout](e.ctx, e.tx.Reader, r.RolloutID)
	return err == nil && rollout.Status != model.Running && rollout.Status != model.Previewing, err
}

func recallableRun(ctx context.Context, reader store.Reader, member store.Member) (*store.Run, error) {
	r, err := store.Get[store.Run](ctx, reader, cmp.Or(member.DeployRun, member.PreviewRun))
	if err != nil || r.EndedAt != 0 || r.Ending != "" || hasApplied(r) {
		return nil, err
	}
	return r, nil
}

func anyRecallable(ctx context.Context, reader store.Reader, members []store.Member) (bool, error) {
	for _, member := range members {
		if r, err := recallableRun(ctx, reader, member); r != nil || err != nil {
			return r != nil, err
		}
	}
	return false, nil
}

// recall cancels a rollout's runs that are not yet applying.
func (p *Portal) recall(ctx context.Context, tx *store.Tx, rollout *store.Rollout) error {
	busy, err := tx.Members(ctx, rollout.ID, everyRow, model.Previewing, model.Deploying)
	for i := 0; i < len(busy) && err == nil; i++ {
		var r *store.Run
		if r, err = recallableRun(ctx, tx.Reader, busy[i]); r != nil {
			err = p.editMember(ctx, tx, &busy[i], func(e *edit) error { return e.stop(r, model.Cancelled, recalled) })
		}
	}
	return err
}
