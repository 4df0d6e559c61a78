package operator

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const adviceAbandon = "To delete the Stack and leave its resources, set spec.destroyOnFinalize to false."

// finalize sees a deleted Stack out. No run is in flight.
func (p *pass) finalize(ctx context.Context) error {
	spec, last := p.stack.Spec, p.stack.Status.LastUpdate
	if !spec.DestroyOnFinalize || spec.Preview {
		return p.release(ctx)
	}
	// A deletion raises the generation, so this is no destroy from before it.
	tried := last != nil && last.Type == string(run.Destroy) && last.Generation == p.stack.Generation
	if tried && last.State == v1.Succeeded {
		return p.release(ctx)
	}
	// Even then a destroy is tried, since the Stack may have been pointed at a stack that existed.
	neverRan := p.stack.Status.Footprint == v1.FootprintNone
	if neverRan && (p.templates.operation(spec) == run.Preview || (tried && last.Stage == string(run.Setup))) {
		return p.release(ctx)
	}
	err := p.destroy(ctx)
	stalled, ok := errors.AsType[*stall](err)
	switch {
	case !ok || stalled.reason == v1.DependentsRemain:
		return err
	case neverRan:
		return p.release(ctx)
	}
	return &stall{reason: stalled.reason, message: stalled.message + "\n" + adviceAbandon, final: stalled.final}
}

func (p *pass) destroy(ctx context.Context) error {
	// The namespace takes the Stack's Secrets with it, and they would be blamed.
	if isStalled(p.stack) || p.stack.Status.LastUpdate == nil || p.stack.Status.LastUpdate.Generation != p.stack.Generation {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, GenerateName: "stackyard-"}}
		if err := p.live.Create(ctx, probe, client.DryRunAll); apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return p.namespaceTerminating()
		}
	}
	if p.templatesErr != nil {
		return p.templatesErr
	}
	if gone, err := p.dependentsAreGone(ctx); err != nil || !gone {
		return err
	}
	program, err := p.sourceForDestroy(ctx)
	if err != nil {
		return err
	}
	next := &nextRun{operation: run.Destroy, program: program}
	if due, err := p.isDue(ctx, next); err != nil || !due {
		return err
	}
	return p.start(ctx, next)
}

// sourceForDestroy gives a destroy the program's files whenever they can be had, since dynamic resources and
// local plugins need them. It insists on them only to run the program, or to learn the project's name.
func (p *pass) sourceForDestroy(ctx context.Context) (program, error) {
	runsProgram := p.runsProgram(run.Destroy)
	origins := []func(context.Context) (program, error){p.retainedSource, p.resolveSource}
	if runsProgram {
		// The present source comes first, so that a program that fails can be corrected.
		slices.Reverse(origins)
	}
	optional := !runsProgram && p.stack.Status.ProjectInfo != nil
	var causes []error
	for _, origin := range origins {
		found, err := origin(ctx)
		if !isStall(err) {
			if found.plan != nil {
				found.plan.Optional = optional
			}
			return found, err
		}
		causes = append(causes, err)
	}
	if optional {
		return program{}, nil
	}
	return program{}, stallf(v1.SourceUnavailable, "the destroy needs the program: %v", errors.Join(causes...))
}

func (p *pass) namespaceTerminating() error {
	return stallf(v1.NamespaceTerminating, "namespace %s is being deleted and takes no more pods, so nothing can run. "+
		"Destroy stack %s from elsewhere, with `stackyard destroy` or a copy of this Stack in another namespace. "+
		"Next time, delete Stacks before their namespace.", p.key.Namespace, p.stack.Spec.Stack)
}

// release saves the status first, so that what allowed the release is on record.
func (p *pass) release(ctx context.Context) error {
	if err := p.save(ctx); err != nil {
		return err
	}
	return p.patchFinalizers(ctx, p.stack, controllerutil.RemoveFinalizer)
}
