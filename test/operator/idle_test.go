package operator_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

// traffic counts the operator's requests, by method and by path.
type traffic struct {
	next   http.RoundTripper
	mu     *sync.Mutex
	counts map[string]int
}

func (c traffic) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	c.counts[request.Method]++
	c.counts[request.URL.Path]++
	c.mu.Unlock()
	return c.next.RoundTrip(request)
}

func (c traffic) count(key string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[key]
}

func TestASettledStalledOrHeldStackCausesNoWrites(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+destroying+"driftCheck: 6h")
	w.Stack("held", fromProgram+"approval: Always")
	w.Stack("stalled", "configMapSource: {name: missing}")
	w.AwaitDrift("dev", v1.NoDrift, "")
	w.AwaitPlan("held")
	w.AwaitReason("stalled", v1.SourceUnavailable)
	w.AwaitNoPods()
	// Two of outputs, a copy of the passphrase, and the plan. The ConfigMaps are the deployed program, and the plan.
	w.AwaitCount(&corev1.SecretList{}, 4)
	w.AwaitCount(&corev1.ConfigMapList{}, 2)
	w.StopOperator()
	seen := traffic{mu: &sync.Mutex{}, counts: map[string]int{}}
	w.wrap = func(next http.RoundTripper) http.RoundTripper { return traffic{next, seen.mu, seen.counts} }
	w.options.Timing.Recheck = 100 * time.Millisecond

	w.StartOperator()

	looks := func(name string) int {
		return seen.count("/apis/pulumi.com/v1/namespaces/" + w.namespace + "/stacks/" + name)
	}
	labels := 0
	assert.Eventually(t, func() bool {
		labels++
		w.Patch(&corev1.ConfigMap{ObjectMeta: named("program")}, fmt.Sprintf("metadata: {labels: {count: '%d'}}", labels))
		return looks("dev") > 5 && looks("stalled") > 5 && looks("held") > 5
	}, patience, 50*time.Millisecond)
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		assert.Zero(t, seen.count(method), method)
	}
}
