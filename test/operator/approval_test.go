package operator_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// things is a program body with a resource of each name.
func things(names ...string) string {
	body := "resources:\n"
	for _, name := range names {
		body += "  " + name + ": {type: probe:index:Thing}\n"
	}
	return body
}

// AwaitPlan waits for a plan to be held that is none of the earlier ones.
func (w *world) AwaitPlan(name string, earlier ...*v1.Plan) *v1.Plan {
	w.t.Helper()
	return w.Await(name, func(stack *v1.Stack) bool {
		for _, plan := range earlier {
			if stack.Status.Plan != nil && stack.Status.Plan.ID == plan.ID {
				return false
			}
		}
		return operator.IsAwaitingApproval(stack)
	}).Status.Plan
}

func (w *world) Approve(name, id string) {
	w.t.Helper()
	w.Patch(stackNamed(name), fmt.Sprintf("metadata: {annotations: {%s: %s}}", v1.ApprovedPlanAnnotation, id))
}

// stackCommand gives the arguments of `stackyard stack`.
func (w *world) stackCommand(args ...string) []string {
	return append(append([]string{"stack"}, args...), "--kubeconfig", kubeconfig, "-n", w.namespace)
}

func TestARemovalIsHeldAndAnApprovalServesOnce(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", things("db", "web"))
	w.Stack("dev", fromProgram+"approval: Destructive")
	w.AwaitReady("dev")
	assert.Contains(t, w.machine.Fail(w.stackCommand("approve", "dev")...), "no plan of Stack dev waits")

	w.YAMLProgram("program", things("web", "cache"))

	plan := w.AwaitPlan("dev")
	w.AwaitReason("dev", v1.AwaitingApproval, plan.ID, "delete db (probe:index:Thing), create cache")
	assert.Equal(t, map[string]int32{"create": 1, "delete": 1}, plan.Counts)
	w.AwaitNoPods()
	assert.Len(t, w.machine.ProbeLog(), 2)
	assert.Contains(t, w.machine.Fail(w.stackCommand("approve", "dev", "--plan", "p0")...), "the plan that waits is "+plan.ID)
	assert.Contains(t, w.machine.Fail(w.stackCommand("approve", "dev")...), "name the plan that you have read: --plan "+plan.ID)
	assert.Contains(t, w.machine.Run(w.stackCommand("approve", "dev", "--plan", plan.ID)...).Stdout, "! DELETE db")
	assert.Nil(t, w.AwaitReady("dev").Status.Plan)
	assert.Equal(t, []string{"create cache", "delete db"}, w.machine.ProbeLog()[2:])

	// The database comes back with the removal of cache, and then the very same change is asked for again.
	w.YAMLProgram("program", things("db", "web"))
	back := w.AwaitPlan("dev")
	w.YAMLProgram("program", things("db", "web", "cache"))
	w.Await("dev", func(stack *v1.Stack) bool { return isReady(stack) && len(w.machine.ProbeLog()) == 5 })
	w.YAMLProgram("program", things("web", "cache"))
	w.AwaitPlan("dev", plan, back)

	w.YAMLProgram("program", things("db", "web", "cache"))
	assert.Nil(t, w.AwaitReady("dev").Status.Plan, "a revert needs no approval")
	assert.Len(t, w.machine.ProbeLog(), 5)
	w.AwaitCount(&corev1.ConfigMapList{}, 1)
}

func TestAPlanShowsNoSecretAndIsAppliedAsShown(t *testing.T) {
	w := newWorld(t)
	w.Secret("db", map[string]string{"password": "first-hush-value"})
	w.YAMLProgram("program", "config: {password: {type: string, secret: true}}\n"+
		"resources: {db: {type: probe:index:Thing, properties: {autoName: true, value: '${password}'}}}")
	w.Stack("dev", fromProgram+destroying+"approval: Always\nsecretsRef: {password: {type: Secret, secret: {name: db, key: password}}}")
	first := w.AwaitPlan("dev")

	w.Secret("db", map[string]string{"password": "second-hush-value"})
	second := w.AwaitPlan("dev", first)
	w.Approve("dev", first.ID)
	// The plan is lost, and another takes its place.
	w.Delete(&corev1.Secret{ObjectMeta: named(second.Name)})
	third := w.AwaitPlan("dev", first, second)

	shown := w.machine.Run(w.stackCommand("plan", "dev")...).Stdout
	assert.Contains(t, shown, "value: (none) -> [secret]")
	assert.Contains(t, shown, "--plan "+third.ID)
	document := w.machine.Run(w.stackCommand("plan", "dev", "--json")...).Stdout
	assert.True(t, json.Valid([]byte(document)))
	assert.NotContains(t, shown+document, "hush-value")
	assert.Empty(t, w.machine.ProbeLog())
	w.Approve("dev", third.ID)
	w.AwaitReady("dev")
	name := regexp.MustCompile(`db-[0-9a-f]{8}`).FindString(testkit.Read(t, w.statePath("dev")))
	assert.Contains(t, shown, "name: (none) -> "+name+"\n", "the random name is the planned one")

	w.Request("dev", "with nothing to change")
	w.AwaitReady("dev")
	w.Delete(stackNamed("dev"))
	destroy := w.AwaitPlan("dev")
	assert.Equal(t, []any{"destroy", []string{"create db"}}, []any{destroy.Type, w.machine.ProbeLog()})
	w.Approve("dev", destroy.ID)
	w.AwaitGone("dev")
	assert.Equal(t, []string{"create db", "delete db"}, w.machine.ProbeLog())
}

func TestAnApprovalCanBeCommittedBesideItsProgram(t *testing.T) {
	w := newWorld(t, func(options *operator.Options) { options.Timing.MinResync = 200 * time.Millisecond })
	const stack = "apiVersion: pulumi.com/v1\nkind: Stack\nmetadata:\n  name: dev\n"
	program := manifest(thing("value: one, autoName: true"))
	repo := sourcetest.NewRepo(t)
	repo.Commit(testkit.Files{"Pulumi.yaml": program, "stack.yaml": stack})
	w.Stack("dev", "approval: Always\nbranch: main\nprojectRepo: "+repo.ServeOverHTTP("").URL)
	outdated := w.AwaitPlan("dev")
	repo.Commit(testkit.Files{"Pulumi.yaml": program + "# The steps are the same, but the program is not.\n"})
	plan := w.AwaitPlan("dev", outdated)

	approval := repo.Commit(testkit.Files{"stack.yaml": stack + "  annotations: {pulumi.com/approved-plan: " + plan.ID + "}\n"})
	again := w.Await("dev", func(stack *v1.Stack) bool {
		return operator.IsAwaitingApproval(stack) && stack.Status.Plan.Commit == approval
	})
	require.Equal(t, plan.ID, again.Status.Plan.ID)
	w.Approve("dev", plan.ID)

	assert.Equal(t, approval, w.AwaitValue("dev", "one").Status.LastUpdate.LastSuccessfulCommit)
}

func TestAnApprovedPlanThatNoLongerHoldsIsMadeAgain(t *testing.T) {
	w := newWorld(t, quickRetries)
	w.machine.Write(".", testkit.Files{"latest": "one"})
	w.ConfigMap("program", map[string]string{
		"Pulumi.yaml": "name: app\nruntime: {name: yaml, options: {compiler: sh make.sh}}",
		"make.sh":     `echo "` + strings.ReplaceAll(thing("value: $(cat "+w.machine.Path("latest")+")"), "${", `\${`) + `"`,
	})
	w.Stack("dev", fromProgram+"approval: Always")
	plan := w.AwaitPlan("dev")

	w.machine.Write(".", testkit.Files{"latest": "two"})
	w.Approve("dev", plan.ID)

	next := w.AwaitPlan("dev", plan)
	assert.Contains(t, w.AwaitEvent("dev", "StackUpdateFailure"), "goes beyond what was previewed")
	assert.Empty(t, w.machine.ProbeLog())
	w.Approve("dev", next.ID)
	w.AwaitValue("dev", "two")
}

func TestApprovingAndWeakeningTakeTheVerbApprove(t *testing.T) {
	t.Parallel()
	w := newNamespace(t)
	w.Stack("dev", fromProgram+"approval: Destructive")
	for user, verbs := range map[string]string{"editor": "get, patch", "approver": "get, patch, approve"} {
		w.Create(w.object(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: ` + user + `},
			rules: [{apiGroups: [pulumi.com], resources: [stacks], verbs: [` + verbs + `]}]}`))
		w.Create(w.object(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: ` + user + `},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ` + user + `}, subjects: [{kind: User, name: ` + user + `}]}`))
		require.NoError(t, retryKubectl("auth", "can-i", "patch", "stacks.pulumi.com", "-n", w.namespace, "--as", user))
	}
	patch := func(user, resource, change string, more ...string) error {
		_, err := kubectl("", append([]string{"patch", resource, "dev", "-n", w.namespace, "--as", user, "--type=merge", "-p", change}, more...)...)
		return err
	}
	const approve = `{"metadata": {"annotations": {"pulumi.com/approved-plan": "p1"}}}`
	// The API server takes a policy up in its own time.
	require.Eventually(t, func() bool { return patch("editor", "stack", approve, "--dry-run=server") != nil }, patience, 100*time.Millisecond)

	for _, change := range []string{approve, `{"spec": {"approval": "Never"}}`, `{"spec": {"approval": null}}`, `{"spec": null}`} {
		for _, resource := range []string{"stacks.v1.pulumi.com", "stacks.v1alpha1.pulumi.com"} {
			assert.ErrorContains(t, patch("editor", resource, change), "takes the verb approve", change)
		}
	}
	require.NoError(t, patch("approver", "stack", approve))
	for _, change := range []string{
		`{"spec": {"suspend": true}}`, `{"spec": {"approval": "Always"}}`, `{"metadata": {"annotations": {"pulumi.com/approved-plan": null}}}`,
	} {
		assert.NoError(t, patch("editor", "stack", change), change)
	}
	assert.NoError(t, patch("approver", "stack", `{"spec": {"approval": null}}`))
}

func TestSuspendHoldsRunsAndStartsNone(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+destroying)
	w.AwaitReady("dev")
	for _, spec := range []string{"suspend: true", "suspend: false", "suspend: true"} {
		w.Patch(stackNamed("dev"), "spec: {"+spec+"}")
		w.AwaitReady("dev")
	}

	w.YAMLProgram("program", thing("value: two"))
	w.AwaitReason("dev", v1.Suspended, "the up waits")
	w.Delete(stackNamed("dev"))
	w.AwaitReason("dev", v1.Suspended, "the destroy waits")
	assert.Len(t, w.node.Jobs(), 1)

	w.Patch(stackNamed("dev"), "spec: {suspend: false}")
	w.AwaitGone("dev")
	assert.Equal(t, []string{"create thing", "delete thing"}, w.machine.ProbeLog())
}

func TestAPreviewSaysWhatIsPending(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", things("db"))
	w.YAMLProgram("next", "resources: {}")
	w.Stack("live", fromProgram)
	w.Stack("plan", "{configMapSource: {name: next}, stack: live, preview: true, prerequisites: [{name: live}]}")

	stack := w.AwaitReady("plan")

	assert.Contains(t, readyMessage(stack), "changes are pending: an update would delete db")
	assert.Equal(t, map[string]int32{"delete": 1}, stack.Status.Plan.Counts)
	assert.Contains(t, w.machine.Run(w.stackCommand("plan", "plan")...).Stdout, "! DELETE db")
	w.YAMLProgram("next", things("db"))
	w.Await("plan", func(stack *v1.Stack) bool { return readyMessage(stack) == "the preview shows no pending changes" })
}
