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

// fetchAnnotation stores a snapshot's stage.Request on the snapshot, since the layout in the Stack's spec may change later.
const fetchAnnotation = "stackyard.dev/plan"

// resolvedSource is one revision of a Stack's source. The zero value means that the program is already in the runner's pod.
type resolvedSource struct {
	revision string
	// digest is set only for a Program.
	digest string
	fetch  *stage.Request
	// content is to be copied into a snapshot when a run starts.
	content *corev1.ConfigMap
	// snapshot names an existing snapshot, to use in place of content.
	snapshot string
	// ignoredKeys lists the ConfigMap's keys that have no effect because it also holds a packed archive.
	ignoredKeys []string
}

func usesGit(spec v1.StackSpec) bool { return spec.GitSource != v1.GitSource{} }

func (r *reconciliation) findSource(ctx context.Context, next *nextRun) (err error) {
	next.source, err = r.resolveSource(ctx)
	return err
}

// findDeployedSource finds the source for a destroy or for maintenance. Such a run works from the state, but gets the
// program's files if they are available, since dynamic resources and local plugins need them. The files are required
// only to run the program, or to learn the project's name.
func (r *reconciliation) findDeployedSource(ctx context.Context, next *nextRun) error {
	runsProgram := r.runsProgram(next)
	origins := []func(context.Context) (resolvedSource, error){r.retainedSource, r.resolveSource}
	if runsProgram {
		// The present source comes first, so that a program that fails can be corrected.
		slices.Reverse(origins)
	}
	optional := !runsProgram && r.stack.Status.ProjectInfo != nil
	var causes []error
	for _, origin := range origins {
		found, err := origin(ctx)
		if !isStall(err) {
			if next.source = found; found.fetch != nil {
				found.fetch.Optional = optional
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
func (r *reconciliation) resolveSource(ctx context.Context) (resolvedSource, error) {
	switch spec := r.stack.Spec; {
	case spec.ConfigMapSource != nil && (usesGit(spec) || spec.FluxSource != nil || spec.ProgramRef != nil || r.templates.workspace.Spec.Local.Dir != ""):
		return resolvedSource{}, invalidf("configMapSource cannot be combined with another source: " +
			"remove it, or remove the git fields, fluxSource, programRef and workspaceTemplate.spec.local")
	case spec.ConfigMapSource != nil:
		return r.resolveConfigMap(ctx, *spec.ConfigMapSource)
	case usesGit(spec):
		return r.resolveGit(ctx)
	case spec.FluxSource != nil:
		return r.resolveFlux(ctx, *spec.FluxSource)
	case spec.ProgramRef != nil:
		return r.resolveProgram(ctx, spec.ProgramRef.Name)
	}
	return resolvedSource{}, nil
}

// subfolder cleans the path of a project's folder, and refuses one that leaves the source.
func subfolder(field, dir string) (string, error) {
	clean := path.Clean(strings.Trim(dir, "/"))
	if !filepath.IsLocal(clean) {
		return "", invalidf("%s is %q, which leaves the source; name a folder inside it", field, dir)
	}
	return clean, nil
}

func (r *reconciliation) resolveConfigMap(ctx context.Context, from v1.ConfigMapSource) (resolvedSource, error) {
	dir, err := subfolder("configMapSource.dir", from.Dir)
	if err != nil {
		return resolvedSource{}, err
	}
	layout := source.ConfigMapLayout{ArchiveKey: from.ArchiveKey}
	for _, item := range from.Items {
		if !filepath.IsLocal(item.Path) {
			return resolvedSource{}, invalidf("configMapSource.items: the path %q of key %q must be relative and stay inside the program", item.Path, item.Key)
		}
		layout.Items = append(layout.Items, source.ConfigMapItem(item))
	}
	var configMap corev1.ConfigMap
	if err := r.getReferenced(ctx, "configMapSource", kindConfigMap, from.Name, &configMap, v1.SourceUnavailable); err != nil {
		return resolvedSource{}, err
	}
	files := source.ConfigMapFiles(configMap.Data, configMap.BinaryData)
	if err := source.CheckConfigMap(files, layout, dir); err != nil {
		return resolvedSource{}, stallf(v1.SourceUnavailable, "ConfigMap %s: %v", from.Name, err)
	}
	return resolvedSource{
		revision: source.ConfigMapRevision(files, layout), content: &configMap, ignoredKeys: source.KeysHiddenByPack(files, layout),
		fetch: &stage.Request{ConfigMap: &stage.ConfigMap{Layout: layout}, Dir: dir},
	}, nil
}

func (r *reconciliation) resolveProgram(ctx context.Context, name string) (resolvedSource, error) {
	var found v1.Program
	if err := r.getReferenced(ctx, "programRef", kindProgram, name, &found, v1.SourceUnavailable); err != nil {
		return resolvedSource{}, err
	}
	manifest, err := manifestOf(&found)
	if err != nil {
		return resolvedSource{}, stallf(v1.SourceUnavailable, "Program %s: %v", name, err)
	}
	return resolvedSource{
		revision: strconv.FormatInt(found.Generation, 10), digest: digestOf(manifest),
		content: &corev1.ConfigMap{Data: map[string]string{"Pulumi.yaml": string(manifest)}},
		fetch:   &stage.Request{ConfigMap: &stage.ConfigMap{}},
	}, nil
}

// takeSnapshot copies the source's content to an immutable ConfigMap, so that the run gets exactly the revision that
// was resolved.
func (r *reconciliation) takeSnapshot(ctx context.Context, name string, from resolvedSource) error {
	fetch, err := json.Marshal(from.fetch)
	if err != nil {
		return err
	}
	err = r.live.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: job.Meta(r.objectKey(name), r.labels(), map[string]string{fetchAnnotation: string(fetch)}),
		Immutable:  new(true), Data: from.content.Data, BinaryData: from.content.BinaryData,
	})
	if err != nil {
		return fmt.Errorf("the cluster refuses the program's snapshot: %w", err)
	}
	return nil
}

// retainedSource returns the source revision that was deployed, from its snapshot or its recorded commit.
func (r *reconciliation) retainedSource(ctx context.Context) (resolvedSource, error) {
	retained := r.stack.Status.RetainedSource
	switch {
	case retained != nil && retained.Snapshot != "":
		var snapshot corev1.ConfigMap
		if err := r.live.Get(ctx, r.objectKey(retained.Snapshot), &snapshot); err != nil && !apierrors.IsNotFound(err) {
			return resolvedSource{}, err
		}
		kept := resolvedSource{revision: retained.Revision, snapshot: retained.Snapshot}
		if json.Unmarshal([]byte(snapshot.Annotations[fetchAnnotation]), &kept.fetch) == nil {
			return kept, nil
		}
	case retained != nil && usesGit(r.stack.Spec) && commitPattern.MatchString(retained.Revision):
		return r.gitSourceAt(retained.Revision)
	}
	return resolvedSource{}, stallf(v1.SourceUnavailable, "no copy of the deployed program is left")
}
