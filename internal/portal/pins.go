package portal

import (
	"context"
	"maps"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// pinsRevision reports whether a run's success fixes the sub-programs and dependencies of its revision.
func pinsRevision(r *store.Run, result run.Result) bool {
	return result.Failure == nil && (r.Kind == model.KindDeploy || r.Kind == model.KindPreview)
}

// keepPrograms stores the files of the sub-programs that are new to a run's revision. It names those that it could not read.
func (p *Portal) keepPrograms(ctx context.Context, r *store.Run, programs map[string]string) (trees, unkept []string, err error) {
	revision, err := p.store.Revision(ctx, r.InstanceID, r.Revision)
	if err != nil {
		return nil, nil, err
	}
	for text, pinned := range programs {
		if revision.Programs[text] == pinned {
			continue
		}
		if key, err := p.keepProgram(ctx, text, pinned); err == nil {
			trees = append(trees, key)
		} else if ctx.Err() != nil {
			return nil, nil, err
		} else {
			p.log.Warn("keeping a sub-program's files", "run", r.ID, "source", text, "error", err)
			unkept = append(unkept, text)
		}
	}
	return trees, unkept, nil
}

// pin fixes the sub-programs and dependencies that a revision has now been seen to use.
func (t *InstanceTx) pin(r *store.Run, result run.Result, trees []string) error {
	revision, err := t.revision(r.Revision)
	if err != nil {
		return err
	}
	var dependencies map[string]string
	if err := t.p.open(t.instance, sealedDependencies, revision.Dependencies, &dependencies); err != nil {
		return err
	}
	if merged := lo.Assign(dependencies, result.Dependencies); !maps.Equal(merged, dependencies) {
		if revision.Dependencies, err = t.p.seal(t.instance, sealedDependencies, merged); err != nil {
			return err
		}
	}
	revision.Programs, revision.Trees = lo.Assign(revision.Programs, result.Programs), union(revision.Trees, trees)
	if err := t.put(revision); err != nil {
		return err
	}
	if t.instance.DestroyedAt != 0 {
		return nil
	}
	return t.tx.UseTrees(t.ctx, t.instance.ID, trees)
}
