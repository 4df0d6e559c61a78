package operator

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// The kinds that a Stack can name, besides Flux's.
const (
	kindSecret    = "Secret"
	kindConfigMap = "ConfigMap"
	kindProgram   = "Program"
	kindStack     = "Stack"
)

// getReferenced reads an object that the Stack refers to. All references go through it, which confines them to the
// Stack's namespace. A missing object stalls the Stack with the given reason.
func (r *reconciliation) getReferenced(ctx context.Context, field, kind, name string, into client.Object, reason string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return invalidf("%s: %q cannot name a %s; give the name of one in namespace %s", field, name, kind, r.key.Namespace)
	}
	err := r.live.Get(ctx, r.objectKey(name), into)
	if apierrors.IsNotFound(err) {
		return stallf(reason, "%s: there is no %s %s in namespace %s; create it, and the Stack goes on by itself", field, kind, name, r.key.Namespace)
	}
	return err
}

// valueReader reads each Secret and ConfigMap once, so that two values from one object are consistent. For a deleted
// Stack, it falls back on the copies that the last update retained.
type valueReader struct {
	*reconciliation
	objects map[string]referencedObject
}

type referencedObject struct {
	data   map[string][]byte
	object client.Object
}

func (r *reconciliation) newValueReader() *valueReader {
	return &valueReader{reconciliation: r, objects: map[string]referencedObject{}}
}

func (r *valueReader) readObject(ctx context.Context, field, kind, name string) (map[string][]byte, error) {
	id := reference(kind, name)
	if set, done := r.objects[id]; done {
		return set.data, nil
	}
	var secret corev1.Secret
	var configMap corev1.ConfigMap
	set := referencedObject{object: lo.Ternary[client.Object](kind == kindSecret, &secret, &configMap)}
	err := r.getReferenced(ctx, field, kind, name, set.object, v1.SpecInvalid)
	if retained := r.stack.Status.RetainedInputs[id]; isStall(err) && r.isDeleted() && retained != "" && r.live.Get(ctx, r.objectKey(retained), set.object) == nil {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	set.data = lo.Ternary(kind == kindSecret, secret.Data, source.ConfigMapFiles(configMap.Data, configMap.BinaryData))
	r.objects[id] = set
	return set.data, nil
}

func (r *valueReader) readKey(ctx context.Context, field, kind, name, key string) (string, error) {
	data, err := r.readObject(ctx, field, kind, name)
	value, has := data[key]
	if err == nil && !has {
		err = stallf(v1.SpecInvalid, "%s: %s %s has no key %q; add it, or name another", field, kind, name, key)
	}
	return string(value), err
}

func (r *valueReader) resolve(ctx context.Context, field string, ref v1.ResourceRef) (string, error) {
	switch {
	case ref.Type == v1.RefLiteral && ref.Literal != nil:
		return ref.Literal.Value, nil
	case ref.Type == v1.RefSecret && ref.Secret != nil:
		if namespace := ref.Secret.Namespace; namespace != "" && namespace != r.key.Namespace {
			return "", invalidf("%s: a Stack cannot read a Secret of namespace %s; copy it into %s, and remove the namespace field",
				field, namespace, r.key.Namespace)
		}
		return r.readKey(ctx, field, kindSecret, ref.Secret.Name, ref.Secret.Key)
	case ref.Type == v1.RefEnv || ref.Type == v1.RefFS:
		return "", invalidf("%s: the type %s would read from the operator's own pod; use Secret or Literal", field, ref.Type)
	}
	return "", invalidf("%s: give either type Secret with secret.name and secret.key, or type Literal with literal.value", field)
}

// versions returns a digest that changes when any object that was read does. It hashes resource versions, so it reveals
// nothing of the content.
func (r *valueReader) versions() string {
	hash := sha256.New()
	for _, id := range slices.Sorted(maps.Keys(r.objects)) {
		_, _ = fmt.Fprintln(hash, id, r.objects[id].object.GetResourceVersion())
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func isStall(err error) bool {
	_, stalled := errors.AsType[*stallError](err)
	return stalled
}

func reference(kind, name string) string { return kind + "/" + name }

// referencesOf lists the objects whose changes trigger a reconciliation of the Stack.
func referencesOf(spec v1.StackSpec) []string {
	var all []string
	add := func(kind string, names ...string) {
		for _, name := range names {
			if name != "" {
				all = append(all, reference(kind, name))
			}
		}
	}
	add(kindSecret, spec.AccessTokenSecret, spec.GitAuthSecret)
	add(kindSecret, spec.EnvSecrets...)
	add(kindConfigMap, spec.Envs...)
	for _, ref := range slices.Concat(slices.Collect(maps.Values(spec.EnvRefs)), slices.Collect(maps.Values(spec.SecretsRef)), gitAuthRefs(spec.GitAuth)) {
		if ref.Secret != nil {
			add(kindSecret, ref.Secret.Name)
		}
	}
	for _, ref := range spec.ConfigRef {
		add(kindConfigMap, ref.Name)
	}
	for _, prerequisite := range spec.Prerequisites {
		add(kindStack, prerequisite.Name)
	}
	if spec.ConfigMapSource != nil {
		add(kindConfigMap, spec.ConfigMapSource.Name)
	}
	if spec.ProgramRef != nil {
		add(kindProgram, spec.ProgramRef.Name)
	}
	if spec.FluxSource != nil {
		add(spec.FluxSource.SourceRef.Kind, spec.FluxSource.SourceRef.Name)
	}
	return all
}
