package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/state"
)

func (s *session) askPassphrase(ctx context.Context, of string) state.AskFunc {
	if s.console.Prompter == nil {
		return nil
	}
	return func() (string, error) { return s.console.Prompter.Passphrase(ctx, of) }
}

// openStoredManager returns the secrets manager that the state records, or nil.
func (s *session) openStoredManager(ctx context.Context, deployment *apitype.DeploymentV3) (secrets.Manager, error) {
	stored := deployment.SecretsProviders
	if stored == nil || stored.Type == "" {
		return nil, nil
	}
	of := "stack " + s.stack.Name.String()
	manager, err := s.keyring.OpenStack(ctx, s.stack.Name, stored.Type, stored.State, s.askPassphrase(ctx, of))
	if errors.Is(err, state.ErrNoPassphrase) && !s.spec.Isolation.NoHome {
		err = fmt.Errorf("%w; if Stackyard generated the key, it is keys/%s-*.key in its home on the machine that made the stack", err, s.stack.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the secrets of %s: %w", of, err)
	}
	return manager, nil
}

// checkSecretsProvider refuses a secrets provider that differs from an existing stack's, since it would be ignored. A
// server is exempt: it sends its setting with every run, and means it only for new stacks.
func (s *session) checkSecretsProvider(manager secrets.Manager) error {
	asked := s.spec.SecretsProvider
	settings, err := state.Settings(manager)
	if err != nil || s.spec.Options.Unattended || slices.Contains([]string{"", "default", manager.Type(), settings.SecretsProvider}, asked) {
		return err
	}
	return fmt.Errorf("stack %s already has another secrets provider: leave --secrets-provider out, "+
		"or change it with `pulumi stack change-secrets-provider`", s.stack.Name)
}

// chooseKey picks the secrets manager of a stack whose state records none.
func (s *session) chooseKey(ctx context.Context, file stackFile) (state.NewKey, error) {
	if s.spec.SecretsProvider == "" && file.settings != nil && s.sharesFileKey(file.settings) {
		manager, err := s.keyring.OpenSettings(file.settings, nil)
		// A salt that encrypts no value is no reason to refuse a first deployment.
		if errors.Is(err, state.ErrNoPassphrase) && !file.settings.Config.HasSecureValue() {
			s.warnf("%s has the salt of a passphrase that is not set, so the stack gets a new key; "+
				"remove its encryptionsalt before you use Pulumi's CLI there", file.name)
		} else if manager != nil || err != nil {
			if manager, err = s.openFileManager(ctx, file); err != nil {
				return state.NewKey{}, err
			}
			return s.keyring.SharedKey(s.stack.Name, manager, file.settings.EncryptionSalt)
		}
	}
	key, err := s.keyring.NewKey(s.stack, s.spec.SecretsProvider)
	if err != nil {
		return key, fmt.Errorf("making a key for stack %s: %w", s.stack.Name, err)
	}
	return key, nil
}

// sharesFileKey reports whether a new stack should use the key that its stack file names. A fetched file's passphrase
// belongs to its author, so it is used only if the file has secrets that need it anyway.
func (s *session) sharesFileKey(settings *workspace.ProjectStack) bool {
	usesPassphrase := settings.SecretsProvider == "" || settings.SecretsProvider == passphrase.Type
	return s.inOwnFolder() || !usesPassphrase || settings.Config.HasSecureValue()
}

// inOwnFolder reports whether the program runs in place, in a folder that its user keeps.
func (s *session) inOwnFolder() bool {
	return s.checkout != nil && s.checkout.InPlace() && !s.spec.Isolation.DisposableFolder
}

// openFileManager returns the secrets manager that a file names, or nil.
func (s *session) openFileManager(ctx context.Context, file stackFile) (secrets.Manager, error) {
	manager, err := s.keyring.OpenSettings(file.settings, s.askPassphrase(ctx, file.name))
	if err != nil {
		return nil, fmt.Errorf("opening the secrets of %s: %w", file.name, err)
	}
	return manager, nil
}

// createStack stores a new stack. It saves the key first, since the state is useless without it.
func (s *session) createStack(ctx context.Context, key state.NewKey) error {
	if err := key.Save(); err != nil {
		return fmt.Errorf("saving the stack's key: %w", err)
	}
	if !s.stack.Exists() {
		if err := s.stack.Create(ctx, key.Manager); err != nil {
			return err
		}
		s.notef("Created stack %s in %s", s.stack.Name, s.backend)
	}
	const advice = "Back that file up; it also works as PULUMI_CONFIG_PASSPHRASE_FILE."
	switch {
	case key.CopyOf != "":
		s.notef("Its stack file names the key %s, which is now also %s. %s", key.CopyOf, key.File, advice)
	case key.File != "":
		s.notef("Its secrets are encrypted with a new key, %s. %s", key.File, advice)
	case key.FromEnvironment && !s.spec.Options.Unattended:
		s.notef("Its secrets are encrypted with the passphrase that PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE gives.")
	}
	if !s.inOwnFolder() || key.Manager == nil {
		return nil
	}
	path, exists := s.checkout.Program.StackFilePath(s.stack.Name.Stack)
	if exists {
		return nil
	}
	settings, err := state.Settings(key.Manager)
	if err == nil {
		err = settings.Save(path)
	}
	if err != nil {
		// Only Pulumi's CLI needs the file, and the folder may be read-only.
		s.warnf("could not write %s: %v", path, err)
	} else {
		s.notef("Wrote %s, which names that key for Pulumi's CLI and holds no secret.", path)
	}
	return nil
}
