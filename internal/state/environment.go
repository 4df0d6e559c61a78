package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	esccli "github.com/pulumi/pulumi/pkg/v3/cmd/esc/cli"
	"github.com/pulumi/pulumi/sdk/v3/go/common/esc"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// RemoteSettings returns the settings that Pulumi Cloud keeps in place of a stack file, or nil.
func (s *Stack) RemoteSettings(ctx context.Context, project *workspace.Project) (*workspace.ProjectStack, error) {
	if !s.Exists() {
		return nil, nil
	}
	switch location := s.pulumi.ConfigLocation(); {
	case location.ManagedEnvironment != "":
		return nil, fmt.Errorf("stack %s has a managed ESC environment, which only Pulumi's CLI can publish: deploy it with `pulumi`", s.Name)
	case location.IsRemote:
		return s.pulumi.LoadRemoteConfig(ctx, project)
	}
	return nil, nil
}

// EnterEnvironment opens an ESC environment for the given time, puts its variables and files
// into this process's environment, and returns its pulumiConfig. Calling leave removes the files.
func (s *Stack) EnterEnvironment(
	ctx context.Context, definition []byte, lifetime time.Duration,
) (config esc.Value, leave func(), err error) {
	service, ok := s.backend.pulumi.(backend.EnvironmentsBackend)
	if !ok {
		return esc.Value{}, nil, fmt.Errorf(
			"the stack's settings import an ESC environment, which backend %s does not have: "+
				"remove `environment:` or use Pulumi Cloud", s.backend)
	}
	environment, diagnostics, err := service.OpenYAMLEnvironment(ctx, s.Name.Organization, definition, lifetime, nil)
	for _, diagnostic := range diagnostics {
		err = errors.Join(err, errors.New(diagnostic.Summary))
	}
	if err != nil {
		return esc.Value{}, nil, fmt.Errorf("opening the ESC environment: %w", err)
	}
	if environment == nil {
		return esc.Value{}, func() {}, nil
	}
	files, variables, secrets, _, err := esccli.PrepareEnvironment(environment, nil)
	if err != nil {
		return esc.Value{}, nil, fmt.Errorf("preparing the ESC environment: %w", err)
	}
	leave = func() {
		for _, file := range files {
			_ = os.Remove(file)
		}
	}
	logging.AddGlobalSecretFilter(secrets, "[secret]")
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			leave()
			return esc.Value{}, nil, fmt.Errorf("setting %s from the ESC environment: %w", name, err)
		}
	}
	return environment.Properties["pulumiConfig"], leave, nil
}
