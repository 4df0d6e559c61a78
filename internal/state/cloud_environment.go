package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/esc"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/secrecy"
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

// HasRemoteSettings reports whether the service keeps the stack's settings, in place of a stack file.
func (s *Stack) HasRemoteSettings() bool { return s.Exists() && s.pulumi.ConfigLocation().IsRemote }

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
	if leave, err = exportEnvironment(environment); err != nil {
		return esc.Value{}, nil, fmt.Errorf("preparing the ESC environment: %w", err)
	}
	return environment.Properties["pulumiConfig"], leave, nil
}

// exportEnvironment sets a variable for each of an environment's variables and files. Pulumi's function for this is in
// the package of its ESC command, and importing that would double our start-up time.
func exportEnvironment(environment *esc.Environment) (removeFiles func(), err error) {
	reveal := func(value esc.Value) string {
		text := value.ToString(false)
		if value.Secret {
			secrecy.OfConfig(text).Hide()
		}
		return text
	}
	var paths []string
	removeFiles = func() {
		for _, path := range paths {
			_ = os.Remove(path)
		}
	}
	variables := map[string]string{}
	for name, value := range environment.GetEnvironmentVariables() {
		variables[name] = reveal(value)
	}
	for name, value := range environment.GetTemporaryFiles() {
		file, createErr := os.CreateTemp("", "esc-*")
		if createErr != nil {
			removeFiles()
			return nil, createErr
		}
		paths, variables[name] = append(paths, file.Name()), file.Name()
		_, writeErr := file.WriteString(reveal(value))
		err = errors.Join(err, writeErr, file.Close())
	}
	for name, value := range variables {
		if setErr := os.Setenv(name, value); setErr != nil {
			err = errors.Join(err, fmt.Errorf("the variable %q: %w", name, setErr))
		}
	}
	if err != nil {
		removeFiles()
		return nil, err
	}
	return removeFiles, nil
}
