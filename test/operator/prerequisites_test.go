package operator_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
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

func TestAnEditThatFailsInAPrerequisiteGoesNoFurther(t *testing.T) {
	w := newWorld(t)
	program := func(value string, worksIn ...string) {
		files := lo.SliceToMap(worksIn, func(stack string) (string, string) { return stack, "" })
		files["Pulumi.yaml"] = manifest("variables: {check: {fn::readFile: '${pulumi.stack}'}}\n" + thing("value: "+value))
		w.ConfigMap("program", files)
	}
	program("one", "staging", "prod")
	w.Stack("staging", fromProgram)
	w.Stack("prod", fromProgram+"prerequisites: [{name: staging}]")
	w.AwaitValue("prod", "one")

	// Suspended, staging has the edit and no run to show for it.
	w.Patch(stackNamed("staging"), "spec: {suspend: true}")
	program("two", "prod")
	w.AwaitReason("prod", v1.PrerequisiteNotSatisfied, "Stack staging has yet to run, and is suspended")
	w.Patch(stackNamed("staging"), "spec: {suspend: false}")

	assert.Equal(t, `"one"`, output(w.AwaitReason("prod", v1.PrerequisiteNotSatisfied, "Stack staging has failed"), "value"))
	assert.Len(t, w.node.Jobs(), 3)
	program("three", "staging", "prod")
	w.AwaitValue("prod", "three")
}

func TestADependentSeesACommitThatItsPrerequisiteHasNotPolledYet(t *testing.T) {
	w := newWorld(t, func(options *operator.Options) { options.Timing.MinResync = 200 * time.Millisecond })
	repo := sourcetest.NewRepo(t)
	program := func(name string) { repo.Commit(testkit.Files{"Pulumi.yaml": manifest(things("first", name))}) }
	program("first-too")
	source := "branch: main\nprojectRepo: " + repo.ServeOverHTTP("").URL + "\n"
	w.Stack("staging", source+"resyncFrequencySeconds: 3600")
	w.Stack("prod", source+"prerequisites: [{name: staging}]")
	first := w.AwaitReady("prod").Status.LastUpdate.Name

	program("second")

	w.Await("prod", func(stack *v1.Stack) bool { return isReady(stack) && stack.Status.LastUpdate.Name != first })
	assert.Equal(t, []string{"staging", "prod", "staging", "prod"},
		lo.Map(w.node.Jobs(), func(job batchv1.Job, _ int) string { return job.Labels[v1.StackNameLabel] }))
}
