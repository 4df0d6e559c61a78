package portal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// finish records how a runner ended, in one transaction.
func (p *Portal) finish(ctx context.Context, held claim, r *store.Run, instance *store.Instance, outcome executor.Outcome) error {
	result := outcome.Result
	pins := result.Failure == nil && (r.Kind == model.KindDeploy || r.Kind == model.KindPreview)
	var trees, unkept []string
	if pins {
		revision, err := p.store.Revision(ctx, instance.ID, r.Revision)
		if err != nil {
			return err
		}
		for text, pinned := range result.Programs {
			if revision.Programs[text] == pinned {
				continue
			}
			if key, err := p.keepProgram(ctx, text, pinned); err == nil {
				trees = append(trees, key)
			} else if ctx.Err() != nil {
				return err
			} else {
				p.log.Warn("keeping a sub-program's files", "run", r.ID, "source", text, "error", err)
				unkept = append(unkept, text)
			}
		}
	}
	return p.editHeld(ctx, held, func(e *edit, r *store.Run) error {
		if pins {
			if err := e.pin(r, result, trees, unkept); err != nil {
				return err
			}
		}
		if err := e.recordStack(r, outcome); err != nil {
			return err
		}
		if err := e.recordFinding(r, outcome); err != nil {
			return err
		}
		if result.Failure != nil {
			return e.fail(r, result.Failure.Message+e.backendAdvice())
		}
		return e.succeed(r, result)
	})
}

// pin fixes the sub-programs and dependencies that a revision has now been seen to use.
func (e *edit) pin(r *store.Run, result run.Result, trees, unkept []string) error {
	revision, err := e.revision(r.Revision)
	if err != nil {
		return err
	}
	var dependencies map[string]string
	if err := e.p.open(e.instance, sealedDependencies, revision.Dependencies, &dependencies); err != nil {
		return err
	}
	if merged := lo.Assign(dependencies, result.Dependencies); !maps.Equal(merged, dependencies) {
		if revision.Dependencies, err = e.p.seal(e.instance, sealedDependencies, merged); err != nil {
			return err
		}
	}
	revision.Programs, revision.Trees = lo.Assign(revision.Programs, result.Programs), union(revision.Trees, trees)
	if err := e.put(revision); err != nil {
		return err
	}
	if len(unkept) > 0 {
		last, err := e.tx.LastEventNumber(e.ctx, r.ID)
		if err != nil {
			return err
		}
		warning := run.Event{Kind: run.Diagnostic, Severity: "warning", Text: "The portal could not read, and so has no copy of, " + suggest.Some(unkept, 4)}
		if err := e.tx.AddEvents(e.ctx, r.ID, []model.Event{{Number: last + 1, Event: warning}}); err != nil {
			return err
		}
	}
	if e.instance.DestroyedAt != 0 {
		return nil
	}
	return e.tx.UseTrees(e.ctx, e.instance.ID, trees)
}

// recordStack notes what a runner that was let loose on the stack has left there.
func (e *edit) recordStack(r *store.Run, outcome executor.Outcome) (err error) {
	i, result := e.instance, outcome.Result
	if !hasApplied(r) || i.DestroyedAt != 0 {
		return nil
	}
	if result.Failure == nil {
		i.DeadLocks = nil
	} else if outcome.Dead || outcome.Reported {
		// Even one that reported may have failed to remove its lock.
		const mostKept = 20
		i.DeadLocks = append(slices.Clone(i.DeadLocks[max(0, len(i.DeadLocks)-mostKept):]), r.Attempt)
	}
	if !outcome.Reported {
		holding, err := holdingOf(e.ctx, e.tx.Reader, i)
		if err != nil {
			return err
		}
		holding.Incomplete = true
		return e.put(holding)
	}
	if result.Resources == nil {
		return nil
	}
	holding := store.Holding{ID: i.ID, Outputs: result.Outputs, SecretNames: slices.Sorted(maps.Keys(result.Secrets)), Resources: result.Resources}
	if holding.Secrets, err = e.p.seal(i, sealedOutputs, result.Secrets); err != nil {
		return err
	}
	return e.put(holding)
}

func (e *edit) recordFinding(r *store.Run, outcome executor.Outcome) (err error) {
	result := outcome.Result
	finding := store.Finding{ID: r.ID, Steps: result.Steps, OutputChanges: result.OutputChanges}
	r.Changes = store.Map[int]{}
	for _, step := range result.Steps {
		r.Changes[step.Action]++
	}
	if len(result.Plan) > 0 {
		finding.Plan, err = e.p.seal(e.instance, sealedPlan, result.Plan)
	} else if r.Kind == model.KindExport && result.Files != nil {
		finding.Files, err = e.p.seal(e.instance, sealedFiles, result.Files)
	}
	if err != nil {
		return err
	}
	return e.put(finding)
}

// fail ends a run as failed, unless it had been told to stop.
func (e *edit) fail(r *store.Run, message string) error {
	if r.Ending != "" {
		return e.end(r, r.Ending, r.Message)
	}
	return e.end(r, model.Failed, message)
}

func (e *edit) succeed(r *store.Run, result run.Result) error {
	i, now := e.instance, e.tx.Now()
	switch {
	case r.Phase == model.PhasePreview && r.Ending != "":
		return e.end(r, r.Ending, r.Message)
	case r.Phase == model.PhasePreview && changesResources(r):
		r.Previewed, r.Begun, r.TokenHash = true, false, ""
		return e.advance(r, result.Steps)
	case r.Ending != "":
		r.Message = "It finished before it could be stopped."
	}
	if err := e.end(r, model.Succeeded, r.Message); err != nil || i.DestroyedAt != 0 {
		return err
	}
	switch r.Kind {
	case model.KindDeploy:
		revision, err := e.revision(r.Revision)
		if err != nil {
			return err
		}
		// A deployment does not read the real resources, so any drift that was found stands until the next check.
		i.Deployed, i.FailedRun, i.DriftCheckedAt, revision.DeployedAt = r.Revision, 0, cmp.Or(i.DriftCheckedAt, now), now
		if err := e.put(revision); err != nil || result.Files == nil {
			return err
		}
		return e.mirror(r, result.Files.Archive)
	case model.KindDestroy:
		if err := e.mirror(r, nil); err != nil {
			return err
		}
		return e.retire()
	case model.KindRefresh:
		i.DriftRun, i.DriftCheckedAt = 0, now
	case model.KindDrift:
		return e.recordDrift(r, result.Steps)
	}
	return nil
}

func (e *edit) recordDrift(r *store.Run, steps []run.Step) error {
	i := e.instance
	isNews := i.DriftRun == 0
	if i.DriftRun, i.DriftCheckedAt = 0, e.tx.Now(); len(steps) > 0 {
		i.DriftRun = r.ID
	}
	// Scheduled checks would otherwise bury an instance's history.
	if err := e.tx.DropEndedRuns(e.ctx, i.ID, model.KindDrift, r.ID); err != nil || i.DriftRun == 0 || !isNews {
		return err
	}
	message := fmt.Sprintf("%s differs from its state in %s.", i.Name, suggest.Some(model.Map(steps, func(step run.Step) string { return step.Name }), 4))
	if err := e.audit(auth.System, "drifted", r.ID, message); err != nil {
		return err
	}
	return e.notify(catalog.EventDriftDetected, r, message)
}
