package operator

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

// resolveFlux reads the URL and digest of a Flux artifact. Only the runner's pod downloads it.
func (r *reconciliation) resolveFlux(ctx context.Context, from v1.FluxSource) (resolvedSource, error) {
	ref := from.SourceRef
	dir, err := subfolder("fluxSource.dir", from.Dir)
	if err != nil {
		return resolvedSource{}, err
	}
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil || version.Group == "" {
		return resolvedSource{}, invalidf("fluxSource.sourceRef.apiVersion is %q: write one such as source.toolkit.fluxcd.io/v1", ref.APIVersion)
	}
	mapping, err := r.live.RESTMapper().RESTMapping(version.WithKind(ref.Kind).GroupKind(), version.Version)
	switch {
	case meta.IsNoMatchError(err):
		return resolvedSource{}, stallf(v1.SourceUnavailable,
			"fluxSource: the cluster has no kind %s in %s; install Flux, or correct sourceRef", ref.Kind, ref.APIVersion)
	case err != nil:
		return resolvedSource{}, err
	case mapping.Scope.Name() != meta.RESTScopeNameNamespace:
		return resolvedSource{}, invalidf("fluxSource: a %s belongs to no namespace, and a Stack can name only what is in its own", ref.Kind)
	}
	var object unstructured.Unstructured
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	err = r.getReferenced(ctx, "fluxSource", ref.Kind, ref.Name, &object, v1.SourceUnavailable)
	if apierrors.IsForbidden(err) {
		return resolvedSource{}, stallf(v1.SourceUnavailable,
			"fluxSource: the operator may not read %s; let its role get, list and watch them", mapping.Resource.GroupResource())
	}
	r.references.watch(mapping.Resource, ref.Kind)
	if err != nil {
		return resolvedSource{}, err
	}
	field := func(name string) string {
		text, _, _ := unstructured.NestedString(object.Object, "status", "artifact", name)
		return text
	}
	switch {
	case field("url") == "":
		return resolvedSource{}, stallf(v1.SourceUnavailable, "fluxSource: %s %s has no artifact yet; see its own status", ref.Kind, ref.Name)
	case field("digest") == "":
		return resolvedSource{}, stallf(v1.SourceUnavailable, "fluxSource: the artifact of %s %s has no digest to verify; upgrade Flux", ref.Kind, ref.Name)
	}
	return resolvedSource{
		revision: field("revision"),
		fetch:    &stage.Request{Flux: &stage.Flux{URL: field("url"), Digest: field("digest")}, Dir: dir},
	}, nil
}
