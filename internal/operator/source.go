package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

// planAnnotation keeps a snapshot's layout with it, since the Stack's may change.
const planAnnotation = "stackyard.dev/plan"

// program is one revision of a Stack's source. The zero value is a project that the pod brings along.
type program struct {
	revision string
	// digest is set only for a Program.
	digest string
	plan   *stage.Plan
	// content is to be copied into a snapshot when a run starts.
	content *corev1.ConfigMap
	// snapshot names a copy that exists.
	snapshot string
	// ignoredKeys are those of a ConfigMap that its packed archive hides.
	ignoredKeys []string
}

func usesGit(spec v1.StackSpec) bool { return spec.GitSource != v1.GitSource{} }

func (p *pass) findSource(ctx context.Context, next *nextRun) (err error) {
	next.program, err = p.resolveSource(ctx)
	return err
}

// findDeployedSource gives a run from state the program's files whenever they can be had, since dynamic resources and
// local plugins need them. It insists on them only to run the program, or to learn the project's name.
func (p *pass) findDeployedSource(ctx context.Context, next *nextRun) error {
	runsProgram := p.runsProgram(next)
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
			if next.program = found; found.plan != nil {
				found.plan.Optional = optional
			}
			return err
		}
		causes = append(causes, err)
	}
	if optional {
		return nil
	}
	return stallf(v1.SourceUnavailable, "the %s needs the program: %v", next.operation, errors.Join(causes...))
}

// resolveSource finds the present revision of the Stack's source.
func (p *pass) resolveSource(ctx context.Context) (program, error) {
	switch spec := p.stack.Spec; {
	case spec.ConfigMapSource != nil && (usesGit(spec) || spec.FluxSource != nil || spec.ProgramRef != nil || p.templates.workspace.Spec.Local.Dir != ""):
		return program{}, invalidf("configMapSource cannot be combined with another source: " +
			"remove it, or remove the git fields, fluxSource, programRef and workspaceTemplate.spec.local")
	case spec.ConfigMapSource != nil:
		return p.resolveConfigMap(ctx, *spec.ConfigMapSource)
	case usesGit(spec):
		return p.resolveGit(ctx)
	case spec.FluxSource != nil:
		return p.resolveFlux(ctx, *spec.FluxSource)
	case spec.ProgramRef != nil:
		return p.resolveProgram(ctx, spec.ProgramRef.Name)
	}
	return program{}, nil
}

// subfolder checks a project's folder inside its source.
func subfolder(field, dir string) (string, error) {
	clean := path.Clean(strings.Trim(dir, "/"))
	if !filepath.IsLocal(clean) {
		return "", invalidf("%s is %q, which leaves the source; name a folder inside it", field, dir)
	}
	return clean, nil
}

func (p *pass) resolveConfigMap(ctx context.Context, from v1.ConfigMapSource) (program, error) {
	dir, err := subfolder("configMapSource.dir", from.Dir)
	if err != nil {
		return program{}, err
	}
	layout := source.ConfigMapLayout{ArchiveKey: from.ArchiveKey}
	for _, item := range from.Items {
		if !filepath.IsLocal(item.Path) {
			return program{}, invalidf("configMapSource.items: the path %q of key %q must be relative and stay inside the program", item.Path, item.Key)
		}
		layout.Items = append(layout.Items, source.ConfigMapItem(item))
	}
	var configMap corev1.ConfigMap
	if err := p.get(ctx, "configMapSource", kindConfigMap, from.Name, &configMap, v1.SourceUnavailable); err != nil {
		return program{}, err
	}
	files := source.ConfigMapFiles(configMap.Data, configMap.BinaryData)
	if err := source.CheckConfigMap(files, layout, dir); err != nil {
		return program{}, stallf(v1.SourceUnavailable, "ConfigMap %s: %v", from.Name, err)
	}
	return program{
		revision: source.ConfigMapRevision(files, layout), content: &configMap, ignoredKeys: source.KeysHiddenByPack(files, layout),
		plan: &stage.Plan{ConfigMap: &stage.ConfigMap{Layout: layout}, Dir: dir},
	}, nil
}

func (p *pass) resolveProgram(ctx context.Context, name string) (program, error) {
	var found v1.Program
	if err := p.get(ctx, "programRef", kindProgram, name, &found, v1.SourceUnavailable); err != nil {
		return program{}, err
	}
	manifest, err := manifestOf(&found)
	if err != nil {
		return program{}, stallf(v1.SourceUnavailable, "Program %s: %v", name, err)
	}
	return program{
		revision: strconv.FormatInt(found.Generation, 10), digest: digestOf(manifest),
		content: &corev1.ConfigMap{Data: map[string]string{"Pulumi.yaml": string(manifest)}},
		plan:    &stage.Plan{ConfigMap: &stage.ConfigMap{}},
	}, nil
}

// takeSnapshot copies the very content whose revision was taken, where no edit can reach it.
func (p *pass) takeSnapshot(ctx context.Context, name string, of program) error {
	plan, err := json.Marshal(of.plan)
	if err != nil {
		return err
	}
	err = p.live.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: job.Meta(p.named(name), p.labels(), map[string]string{planAnnotation: string(plan)}),
		Immutable:  new(true), Data: of.content.Data, BinaryData: of.content.BinaryData,
	})
	if err != nil {
		return fmt.Errorf("the cluster refuses the program's snapshot: %w", err)
	}
	return nil
}

// retainedSource is the revision that was deployed, if it can be had without asking its origin.
func (p *pass) retainedSource(ctx context.Context) (program, error) {
	retained := p.stack.Status.RetainedSource
	switch {
	case retained != nil && retained.Snapshot != "":
		var snapshot corev1.ConfigMap
		if err := p.live.Get(ctx, p.named(retained.Snapshot), &snapshot); err != nil && !apierrors.IsNotFound(err) {
			return program{}, err
		}
		kept := program{revision: retained.Revision, snapshot: retained.Snapshot}
		if json.Unmarshal([]byte(snapshot.Annotations[planAnnotation]), &kept.plan) == nil {
			return kept, nil
		}
	case retained != nil && usesGit(p.stack.Spec) && commitPattern.MatchString(retained.Revision):
		return p.gitProgram(retained.Revision)
	}
	return program{}, stallf(v1.SourceUnavailable, "no copy of the deployed program is left")
}
