package engine

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// stackFile is a Pulumi.<stack>.yaml, or a config file of that form.
type stackFile struct {
	name, path string
	// settings is nil when there is no such file.
	settings *workspace.ProjectStack
}

func (f stackFile) namesKey() bool {
	return f.settings != nil && f.settings.EncryptionSalt+f.settings.EncryptedKey != ""
}

func (f stackFile) encryptsWhole(key config.Key) bool {
	return f.settings != nil && f.settings.Config[key].Secure() && !f.settings.Config[key].Object()
}

// readStackFile reads the source's settings for the stack.
func (s *session) readStackFile(ctx context.Context) (stackFile, error) {
	if s.checkout == nil {
		return stackFile{}, nil
	}
	remote, err := s.stack.RemoteSettings(ctx, s.checkout.Program.Project)
	if remote != nil || err != nil {
		return stackFile{name: "the stack's remote config", settings: remote}, err
	}
	path, exists := s.checkout.Program.StackFilePath(s.stack.Name.Stack)
	if !exists || s.spec.Isolation.NoSourceSettings {
		return stackFile{}, nil
	}
	return s.readSettings(path)
}

func (s *session) readSettings(path string) (stackFile, error) {
	settings, err := program.ReadStackFile(path, s.stack.Name.Project)
	return stackFile{name: filepath.Base(path), path: path, settings: settings}, err
}

// openValues decrypts a file's config, with the key that it names or else with the stack's, which may be nil.
func (s *session) openValues(ctx context.Context, file stackFile, stackManager secrets.Manager) (values, error) {
	if file.settings == nil {
		return values{}, nil
	}
	var decrypter config.Decrypter
	if file.settings.Config.HasSecureValue() {
		manager, err := s.openFileManager(ctx, file)
		if err != nil {
			return nil, err
		}
		if manager == nil {
			manager = stackManager
		}
		if manager == nil {
			return nil, fmt.Errorf("%s has secure values but does not say what encrypted them: give them %s", file.name, s.advising("with --secret", "as secrets"))
		}
		decrypter = manager.Decrypter()
	}
	opened := values{}
	for key, value := range file.settings.Config {
		if err := opened.addStored(key, value, decrypter); err != nil {
			return nil, fmt.Errorf("%s: %s was encrypted with another key: set it again (%w)", file.name, key, err)
		}
	}
	return opened, nil
}
