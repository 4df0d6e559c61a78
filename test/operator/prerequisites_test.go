package operator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

func TestDependentsRunLastAndAreDestroyedFirst(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("network", "resources: {network: {type: probe:index:Thing}}")
	w.YAMLProgram("service", "resources: {service: {type: probe:index:Thing}}")
	w.Stack("service", destroying+"configMapSource: {name: service}\nprerequisites: [{name: network}]")
	w.AwaitReason("service", v1.PrerequisiteNotSatisfied, "Stack network does not exist")

	w.Stack("network", destroying+"configMapSource: {name: network}")
	w.AwaitReady("service")

	w.Delete(stackNamed("network"))
	w.AwaitReason("network", v1.DependentsRemain, "service", "remove the prerequisite")
	w.Delete(stackNamed("service"))
	w.AwaitGone("network")
	assert.Equal(t, []string{"create network", "create service", "delete service", "delete network"}, w.machine.ProbeLog())
}

func TestAnOldPrerequisiteIsAskedToRunAgain(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("base", fromProgram)
	base := w.AwaitReady("base")
	base.Status.LastUpdate.LastResyncTime = metav1.NewTime(time.Now().Add(-2 * time.Hour))
	require.NoError(t, admin.Status().Update(t.Context(), base))

	w.Stack("top", fromProgram+"prerequisites: [{name: base, requirement: {succeededWithinDuration: 1h}}]")

	w.AwaitReady("top")
	assert.Equal(t, "after-"+base.Status.LastUpdate.Name, w.AwaitReady("base").Status.LastUpdate.ReconcileRequest)

	w.Request("base", "again")
	w.AwaitReady("base")
	assert.Len(t, w.node.Jobs(), 4, "a settled dependent does not follow its prerequisite")
}
