package operator

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

func TestWhichStacksHaveAClaim(t *testing.T) {
	type change func(*v1.Stack)
	ran := func(project, address string, deployed bool) change {
		return func(stack *v1.Stack) {
			at := locationOf(stack.Spec)
			if at.Address, stack.Status.ProjectInfo = address, (&v1.ProjectInfo{Name: project}); address != "" {
				stack.Status.NamedStack = &at
			}
			if deployed {
				stack.Status.DeployedStack = &at
			}
		}
	}
	backend := func(url string) change { return func(stack *v1.Stack) { stack.Spec.Backend = url } }
	elsewhere := func(stack *v1.Stack) { stack.Namespace = "other" }
	stalled := func(stack *v1.Stack) {
		stack.Status.Conditions = []metav1.Condition{{Type: v1.Stalled, Status: metav1.ConditionTrue}}
	}
	build := func(changes ...change) *v1.Stack {
		stack := &v1.Stack{ObjectMeta: metav1.ObjectMeta{Name: "own"}, Spec: v1.StackSpec{Stack: "dev", Backend: "s3://state"}}
		for _, apply := range changes {
			apply(stack)
		}
		return stack
	}
	for name, test := range map[string]struct {
		other *v1.Stack
		want  claim
	}{
		"a new name that has deployed":     {build(ran("app", "here", true)), hasDeployed},
		"by another spelling":              {build(backend(""), elsewhere, ran("app", "here", true)), hasDeployed},
		"under Pulumi's operator":          {build(ran("app", "", true)), hasDeployed},
		"a new name that has yet to run":   {build(), mayClaim},
		"and is broken":                    {build(stalled), mayClaim},
		"or is in another namespace":       {build(elsewhere), mayClaim},
		"a preview":                        {build(ran("app", "here", false)), mayClaim},
		"another project":                  {build(ran("shop", "there", true)), noClaim},
		"one of Pulumi's operator":         {build(ran("shop", "", true)), noClaim},
		"another volume":                   {build(ran("app", "there", true)), noClaim},
		"another backend":                  {build(backend("s3://other")), noClaim},
		"one that has moved on":            {build(ran("app", "here", true), backend("s3://other")), noClaim},
		"another tenant's broken Stack":    {build(elsewhere, stalled), noClaim},
		"another tenant's unknown backend": {build(elsewhere, backend("")), noClaim},
		"a dependent that waits":           {build(func(stack *v1.Stack) { stack.Spec.Prerequisites = []v1.Prerequisite{{Name: "own"}} }), noClaim},
	} {
		assert.Equal(t, test.want, claimOf(test.other, build(ran("app", "here", true))), name)
	}
}

func TestANewPasswordIsNoOtherBackend(t *testing.T) {
	stack := &v1.Stack{Spec: v1.StackSpec{Stack: "dev", Backend: "postgres://app:new-password@db/state"}}

	assert.Equal(t, "postgres://app:[credential]@db/state", locationOf(stack.Spec).Backend)
	assert.True(t, specPointsAt(stack, new(locationOf(stack.Spec))))
	assert.True(t, specPointsAt(stack, &v1.StackLocation{Stack: "dev", Backend: "postgres://app:old-password@db/state"}), "a status may hold the whole URL")
	assert.False(t, specPointsAt(stack, &v1.StackLocation{Stack: "dev", Backend: "postgres://app:[credential]@other/state"}))
}
