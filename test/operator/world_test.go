package operator_test

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/network"
	"github.com/stackyard-dev/stackyard/internal/operator"
	"github.com/stackyard-dev/stackyard/internal/operator/install"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const passphrase = "correct-horse-battery"

var namespaces atomic.Int32

// world is one test's namespace, which enforces restricted Pod Security, with a node and an operator.
type world struct {
	t         *testing.T
	namespace string
	machine   *testkit.Machine
	node      *kubelet
	backend   string
	options   operator.Options
	// wrap, if set, sees the operator's requests.
	wrap transport.WrapperFunc
	// StopOperator returns when the operator has stopped.
	StopOperator func()
	// log holds the operator's lines.
	log sync.Map
}

// newWorld runs the test in parallel, with an operator that tune may adjust.
func newWorld(t *testing.T, tune ...func(*operator.Options)) *world {
	t.Helper()
	t.Parallel()
	w := newNamespace(t)
	for _, adjust := range tune {
		adjust(&w.options)
	}
	w.StartOperator()
	return w
}

// quickRetries is for tests that see a failure through to its retry. Others want a failure to stay in view.
func quickRetries(options *operator.Options) { options.Timing.FirstRetry = 50 * time.Millisecond }

func newNamespace(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, namespace: fmt.Sprintf("test-%d", namespaces.Add(1)), machine: testkit.New(t), backend: t.TempDir()}
	w.options = operator.Options{
		Image: operatorImage, RunnerImage: operatorImage, Namespace: w.namespace,
		Guard: network.Guard{AllowedHosts: []string{"127.0.0.1"}},
		// With these timers out of reach, a test passes only if a watch does its work.
		Timing: operator.Timing{FirstRetry: time.Hour, Recheck: time.Hour, DestroyDelay: time.Millisecond},
		Logger: funcr.New(func(_, line string) { w.log.Store(line, true) }, funcr.Options{}),
	}
	require.NoError(t, admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: w.namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))
	w.Create(&corev1.ServiceAccount{ObjectMeta: named("default")})
	w.Secret("keys", map[string]string{"passphrase": passphrase})
	w.node = startKubelet(w)
	return w
}

func (w *world) StartOperator() { w.startOperatorAs(install.NamespaceDefault) }

func (w *world) startOperatorAs(home string) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	config := asOperator(home)
	config.Wrap(w.wrap)
	go func() { stopped <- operator.Run(ctx, config, w.options) }()
	w.StopOperator = sync.OnceFunc(func() {
		cancel()
		assert.NoError(w.t, <-stopped)
		assert.NotContains(w.t, w.OperatorLog(), "forbidden: User", "the installed role lacks a permission")
		if w.t.Failed() {
			w.t.Log(w.OperatorLog())
		}
	})
	w.t.Cleanup(w.StopOperator)
}

func (w *world) OperatorLog() (text string) {
	for line := range w.log.Range {
		text += line.(string) + "\n"
	}
	return text
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func (w *world) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: w.namespace, Name: name}
}

func (w *world) Create(object client.Object) {
	w.t.Helper()
	object.SetNamespace(w.namespace)
	require.NoError(w.t, admin.Create(w.t.Context(), object, client.FieldValidation("Strict")))
}

// Put creates or replaces an object.
func (w *world) Put(object client.Object) {
	w.t.Helper()
	existing := object.DeepCopyObject().(client.Object)
	if admin.Get(w.t.Context(), w.key(object.GetName()), existing) != nil {
		w.Create(object)
		return
	}
	object.SetNamespace(w.namespace)
	object.SetResourceVersion(existing.GetResourceVersion())
	require.NoError(w.t, admin.Update(w.t.Context(), object))
}

func (w *world) Delete(object client.Object, options ...client.DeleteOption) {
	w.t.Helper()
	object.SetNamespace(w.namespace)
	require.NoError(w.t, admin.Delete(w.t.Context(), object, options...))
}

func (w *world) ConfigMap(name string, files map[string]string) {
	w.t.Helper()
	w.Put(&corev1.ConfigMap{ObjectMeta: named(name), Data: files})
}

// YAMLProgram puts a program of the project "app" in a ConfigMap.
func (w *world) YAMLProgram(name, body string) {
	w.t.Helper()
	w.ConfigMap(name, map[string]string{"Pulumi.yaml": manifest(body)})
}

func manifest(body string) string { return "name: app\nruntime: yaml\n" + body }

// thing is a program body with one resource, and its value as the output "value".
func thing(properties string) string {
	return "resources:\n  thing: {type: probe:index:Thing, properties: {" + properties + "}}\noutputs:\n  value: ${thing.value}\n"
}

func (w *world) Secret(name string, data map[string]string) {
	w.t.Helper()
	w.Put(&corev1.Secret{ObjectMeta: named(name), StringData: data})
}

func (w *world) decode(text string) map[string]any {
	w.t.Helper()
	fields := map[string]any{}
	require.NoError(w.t, yaml.Unmarshal([]byte(text), &fields))
	return fields
}

func (w *world) object(text string) *unstructured.Unstructured {
	w.t.Helper()
	return &unstructured.Unstructured{Object: w.decode(text)}
}

// Stack creates a Stack. Unless spec says otherwise, it has the world's backend and passphrase, and a stack of its own name.
func (w *world) Stack(name, spec string) {
	w.t.Helper()
	w.Create(w.newStack(name, spec))
}

func (w *world) newStack(name, spec string) *unstructured.Unstructured {
	w.t.Helper()
	fields := w.decode(fmt.Sprintf(`{stack: %s, backend: "file://%s",
		envRefs: {PULUMI_CONFIG_PASSPHRASE: {type: Secret, secret: {name: keys, key: passphrase}}}}`, name, w.backend))
	for field, value := range w.decode(spec) {
		if more, isMap := value.(map[string]any); isMap && field == "envRefs" {
			for variable, ref := range more {
				fields[field].(map[string]any)[variable] = ref
			}
		} else if fields[field] = value; value == nil {
			delete(fields, field)
		}
	}
	stack := w.object(fmt.Sprintf("{apiVersion: pulumi.com/v1, kind: Stack, metadata: {name: %s}}", name))
	stack.Object["spec"] = fields
	return stack
}

// Patch merges YAML into an object.
func (w *world) Patch(object client.Object, patch string) {
	w.t.Helper()
	object.SetNamespace(w.namespace)
	content, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(w.t, err)
	require.NoError(w.t, admin.Patch(w.t.Context(), object, client.RawPatch(types.MergePatchType, content)))
}

func stackNamed(name string) *v1.Stack { return &v1.Stack{ObjectMeta: named(name)} }

// Request asks for a run.
func (w *world) Request(name, value string) {
	w.t.Helper()
	w.Patch(stackNamed(name), fmt.Sprintf("metadata: {annotations: {%s: %q}}", v1.ReconcileRequestAnnotation, value))
}

func (w *world) Locks() []string {
	locks, err := filepath.Glob(filepath.Join(w.backend, ".pulumi", "locks", "*", "*", "*", "*.json"))
	require.NoError(w.t, err)
	return locks
}

func labelled(name, stack string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "stackyard", v1.StackNameLabel: stack}}
}
