package operator

import (
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func TestStatusNamesTheBackendWithoutItsPassword(t *testing.T) {
	p := &pass{stack: &v1.Stack{Spec: v1.StackSpec{Stack: "dev", Backend: "postgres://app:new-password@db/state"}}}
	p.stack.Status.DeployedStack = &v1.DeployedStack{Stack: "dev", Backend: "postgres://app:old-password@db/state"}
	assert.True(t, p.names(p.stack.Status.DeployedStack), "a status may hold the whole URL")

	p.recordDeployedStack(v1.CurrentUpdate{Type: string(run.Up)}, run.Result{})

	assert.Equal(t, "postgres://app:[credential]@db/state", p.stack.Status.DeployedStack.Backend)
	assert.True(t, p.names(p.stack.Status.DeployedStack))
	assert.False(t, p.names(&v1.DeployedStack{Stack: "dev", Backend: "postgres://app:[credential]@other/state"}))
}
