package state

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/samber/lo"
)

// Edit changes the stored state, whose secrets stay encrypted. The stack must be locked.
func (s *Stack) Edit(ctx context.Context, change func(*apitype.DeploymentV3) error) error {
	stored, err := s.export(ctx)
	if err != nil {
		return err
	}
	edited := stored.Deployment
	if err := change(edited); err != nil {
		return err
	}
	if normalize(edited); edited.Metadata.IntegrityErrorMetadata != nil && !backend.DisableIntegrityChecking {
		return fmt.Errorf("the state of %s would fail Pulumi's integrity check, so it was left as it is: %s",
			s.Name, edited.Metadata.IntegrityErrorMetadata.Error)
	}
	features := lo.SliceToMap(stored.Features, func(name string) (string, bool) { return name, true })
	for _, res := range edited.Resources {
		stack.ApplyFeatures(res, false, features)
	}
	if len(features) > 0 {
		stored.Version, stored.Features = apitype.DeploymentSchemaVersionLatest, slices.Sorted(maps.Keys(features))
	}
	if err := s.replace(ctx, stored); err != nil {
		return fmt.Errorf("saving the state of %s: %w", s.Name, err)
	}
	return s.Reload(ctx)
}

// stateOnlyPackages are the providers whose resources exist only in the state.
var stateOnlyPackages = []tokens.Package{"pulumi", "random", "tls"}

// CanBeMadeTwice reports whether creating a resource again could leave a second one behind.
func CanBeMadeTwice(kind tokens.Type, custom bool) bool {
	pkg, _, _ := strings.Cut(string(kind), ":")
	// A second File overwrites the first, since both have the same path.
	return custom && kind != "stackyard:index:File" && !slices.Contains(stateOnlyPackages, tokens.Package(pkg))
}

// NeedsDecision reports whether a pending operation may have made a resource that the state does not know.
func NeedsDecision(operation apitype.OperationV2) bool {
	return operation.Type == apitype.OperationTypeCreating && CanBeMadeTwice(operation.Resource.Type, operation.Resource.Custom)
}
