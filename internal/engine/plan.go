package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func (d *deployment) makesPlan() bool {
	return d.spec.Report.Plan && d.previewOnly() && d.deploysProgram()
}

// plan is Pulumi's update plan, with the programs that it cannot bind.
type plan struct {
	*deploy.Plan
	// unknownScopes are the scopes of the programs whose config the preview did not know. The root's is empty.
	unknownScopes []resource.URN
}

// planOf returns the plan of a preview.
func (d *deployment) planOf(done passResult) plan {
	if d.hasUnknownConfig("") {
		return plan{done.plan, []resource.URN{""}}
	}
	return plan{done.plan, done.unknownScopes}
}

// storedPlan is a plan as JSON. Pulumi can still read it.
type storedPlan struct {
	apitype.DeploymentPlanV1
	UnknownScopes []resource.URN `json:"unpreviewed,omitempty"`
}

// encode leaves secrets unencrypted, since a stack that is yet to be created has no lasting key.
func (p plan) encode() (json.RawMessage, error) {
	serialized, err := stack.SerializePlan(p.Plan, config.NopEncrypter, true)
	if err != nil {
		return nil, fmt.Errorf("writing the plan: %w", err)
	}
	// The engine never reads these back, and a plan must fit in a Kubernetes Secret.
	serialized.Config = nil
	for urn, planned := range serialized.ResourcePlans {
		planned.Outputs = nil
		serialized.ResourcePlans[urn] = planned
	}
	return json.Marshal(storedPlan{serialized, p.unknownScopes})
}

// givenPlan decodes the plan of the Spec's bounds. It is empty if they have none.
func (d *deployment) givenPlan() (given plan, err error) {
	encoded := d.spec.Bounds.Plan
	if len(encoded) == 0 || string(encoded) == "null" || d.spec.Operation == run.Destroy {
		return given, nil
	}
	var stored storedPlan
	if err = json.Unmarshal(encoded, &stored); err == nil {
		given.Plan, err = stack.DeserializePlan(stored.DeploymentPlanV1, config.NopDecrypter)
	}
	if err != nil {
		return given, fmt.Errorf("the plan is damaged, so preview again: %w", err)
	}
	given.unknownScopes = stored.UnknownScopes
	return given, nil
}

// exempts reports whether a resource is in a program whose config the preview did not know. The real values may lead to
// other steps than the placeholders did, and stopping for that would leave the update half done.
func (p plan) exempts(urn resource.URN) bool {
	return slices.ContainsFunc(p.unknownScopes, func(scope resource.URN) bool {
		return scope == "" || strings.HasPrefix(string(urn.QualifiedType()), string(scope.QualifiedType())+resource.URNTypeDelimiter)
	})
}

// seed returns the planned seed of a resource's random name, or else fresh.
func (p plan) seed(urn resource.URN, fresh []byte) []byte {
	if planned := p.ResourcePlans[urn]; planned != nil && planned.Seed != nil {
		return planned.Seed
	}
	return fresh
}
