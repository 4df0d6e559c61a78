package engine

import (
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func TestDriftInAnInputHidesNoneInAnOutput(t *testing.T) {
	role := func(limit float64, superuser bool) *engine.StepEventStateMetadata {
		inputs := property.NewMap(map[string]property.Value{"limit": property.New(limit)})
		return &engine.StepEventStateMetadata{Inputs: inputs, Outputs: inputs.Set("superuser", property.New(superuser))}
	}

	diffs := (&describer{operation: run.Refresh}).diffsOf(engine.StepEventMetadata{Old: role(1, false), New: role(3, true)}, run.ActionUpdate)

	assert.Equal(t, []run.Diff{{Path: "limit", Old: new("1"), New: new("3")}, {Path: "superuser", Old: new("false"), New: new("true")}}, diffs)
}
