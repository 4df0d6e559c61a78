package portal

import (
	"context"
	"maps"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// pinsRevision reports whether a runner's result should pin the sub-programs and dependencies of its run's revision.
func pinsRevision(r *store.Run, result run.Result) bool {
	return result.Failure == nil && (r.Kind == model.KindDeploy || r.Kind == model.KindPreview)
}

// storeSubPrograms stores the files of the sub-programs that a run's revision has not pinned yet.
// It returns their trees, and the sources that it could not read.
func (p *Portal) storeSubPrograms(ctx context.Context, r *store.Run, programs map[string]string) (trees, unreadable []string, err error) {
	revision, err := p.store.Revision(ctx, r.InstanceID, r.Revision)
	if err != nil {
		return nil, nil, err
	}
	for text, pinned := range programs {
		if revision.Programs[text] == pinned {
			continue
		}
		if key, err := p.storeSubProgram(ctx, text, pinned); err == nil {
			trees = append(trees, key)
		} else if ctx.Err() != nil {
			return nil, nil, err
		} else {
			p.log.Warn("keeping a sub-program's files", "run", r.ID, "source", text, "error", err)
			unreadable = append(unreadable, text)
		}
	}
	return trees, unreadable, nil
}

// pin records in a run's revision the sub-programs and dependencies that its runner used.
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
