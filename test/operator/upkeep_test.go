package operator_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
)

func (w *world) AwaitDrift(name, reason, text string) *v1.Stack {
	w.t.Helper()
	return w.Await(name, func(stack *v1.Stack) bool {
		found := meta.FindStatusCondition(stack.Status.Conditions, v1.Drifted)
		return found != nil && found.Reason == reason && strings.Contains(found.Message, text)
	})
}

func TestDriftIsReportedAndNotMended(t *testing.T) {
	w := newWorld(t, func(options *operator.Options) { options.Timing.MinResync = time.Second })
	home := t.TempDir()
	page := filepath.Join(home, "files", "app", "dev", "page")
	w.YAMLProgram("program", "resources: {page: {type: stackyard:index:File, properties: {path: page, content: hello}}}")
	w.Stack("dev", fromProgram+"driftCheck: 6h\nenvRefs: {STACKYARD_HOME: {type: Literal, literal: {value: "+home+"}}}")
	deployed := w.AwaitDrift("dev", v1.NoDrift, "").Status.LastUpdate.Name

	require.NoError(t, os.Remove(page))
	w.Patch(stackNamed("dev"), "spec: {driftCheck: 1s}")

	stack := w.AwaitDrift("dev", v1.DriftDetected, "page (stackyard:index:File) is gone")
	assert.Equal(t, []string{deployed, "the last update succeeded, but resources have drifted"}, []string{stack.Status.LastUpdate.Name, readyMessage(stack)})
	assert.NoFileExists(t, page)

	w.Patch(stackNamed("dev"), "spec: {refresh: true, driftCheck: 6h}")
	w.AwaitDrift("dev", v1.NoDrift, "")
	assert.FileExists(t, page)

	w.Delete(&corev1.Secret{ObjectMeta: named("keys")})
	w.Patch(stackNamed("dev"), "spec: {driftCheck: 1s}")
	assert.True(t, isReady(w.AwaitDrift("dev", v1.DriftCheckFailed, "there is no Secret keys")))

	w.Patch(stackNamed("dev"), "spec: {driftCheck: null}")
	assert.Len(t, w.AwaitReady("dev").Status.Conditions, 1)
}

func TestReferencedConfigStartsARunAndNothingElseDoes(t *testing.T) {
	w := newWorld(t)
	w.ConfigMap("settings", map[string]string{"word": "one"})
	w.Secret("db", map[string]string{"password": "first-hush-value"})
	w.YAMLProgram("program", "config: {word: {type: string}, password: {type: string}}\noutputs: {value: '${word}', password: '${password}'}")
	w.Stack("dev", fromProgram+"configRef: {word: {name: settings, key: word}}\nsecretsRef: {password: {type: Secret, secret: {name: db, key: password}}}")
	w.AwaitValue("dev", "one")

	w.ConfigMap("settings", map[string]string{"word": "one", "unused": "x"})
	w.Secret("db", map[string]string{"password": "first-hush-value", "unused": "x"})
	w.Secret("keys", map[string]string{"passphrase": passphrase, "unused": "x"})
	w.Patch(stackNamed("dev"), "spec: {approval: Never}")
	w.AwaitReady("dev")
	assert.Len(t, w.node.Jobs(), 1)

	w.ConfigMap("settings", map[string]string{"word": "two"})
	w.AwaitValue("dev", "two")
	w.Secret("db", map[string]string{"password": "second-hush-value"})
	w.AwaitOutputSecret("dev", "password", `"second-hush-value"`)
	w.AwaitReady("dev")

	w.Delete(&corev1.Secret{ObjectMeta: named("dev-stack-outputs")})
	w.AwaitOutputSecret("dev", "password", `"second-hush-value"`)
	assert.Len(t, w.node.Jobs(), 4)
}

func (w *world) AwaitOutputSecret(stack, key, value string) {
	w.t.Helper()
	var secrets corev1.SecretList
	w.awaitList("the outputs' Secret", &secrets, func() bool {
		for _, secret := range secrets.Items {
			if secret.Name == stack+"-stack-outputs" {
				return string(secret.Data[key]) == value
			}
		}
		return false
	})
}

func TestAStackThatResyncsOutlivesAnOutage(t *testing.T) {
	w := newWorld(t, quickRetries, func(options *operator.Options) { options.Timing.MinResync = 3 * time.Second })
	backend := filepath.Join(w.backend, "away")
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+"continueResyncOnCommitMatch: true\nmaxUpdateFailures: 1\nbackend: file://"+backend)
	w.AwaitReason("dev", v1.WorkspaceFailed, "the next comes with the resync")

	require.NoError(t, os.Mkdir(backend, 0o700))

	w.AwaitValue("dev", "one")
}
