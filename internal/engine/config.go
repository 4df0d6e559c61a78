package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// stackConfig is the config of one operation.
type stackConfig struct {
	values values
	// kept holds the keys whose values later runs start from.
	kept map[config.Key]bool
	// saved holds the kept keys that the stack file has, or will have before the first step.
	saved map[config.Key]bool
	// edit is the change to make to the stack file.
	edit         stackFileEdit
	environments []string
	// environment is the ESC definition, if any, and fromESC holds the keys that only it gave.
	environment *workspace.Environment
	fromESC     map[config.Key]bool
}

// resolveConfig merges the config. In order of precedence, its sources are the spec's values, its config file, kept
// values, the stack file, ESC and the program's defaults. manager is nil if the stack has none yet.
func (s *session) resolveConfig(ctx context.Context, file stackFile, before stackHistory, manager secrets.Manager) (stackConfig, error) {
	cfg := stackConfig{kept: map[config.Key]bool{}, saved: map[config.Key]bool{}}
	var extra stackFile
	var err error
	if s.spec.ConfigFile != "" {
		if extra, err = s.readSettings(s.spec.ConfigFile); err != nil {
			return cfg, err
		}
	}
	if !s.runsProgram() {
		// Providers have their settings in the state, so the last config is only copied to the history, for `pulumi
		// config refresh`.
		cfg.values = decryptStored(before.config, manager)
	} else if cfg.values, err = s.openValues(ctx, file, manager); err != nil {
		return cfg, err
	}
	given, err := s.givenValues(ctx, extra, manager, cfg.values, before.kept)
	if err != nil {
		return cfg, err
	}
	if err := s.checkUnsets(before); err != nil {
		return cfg, err
	}
	inFile, err := s.takeSaved(ctx, &cfg, &before, file, manager)
	if err != nil {
		return cfg, err
	}
	kept, err := s.keptValues(ctx, before, given, manager)
	if err != nil {
		return cfg, err
	}
	if s.runsProgram() {
		if err := cmp.Or(s.checkKeys(kept, extra, file), s.checkHidden(kept, inFile, file.name)); err != nil {
			return cfg, err
		}
	}
	givenPlain, err := given.plain()
	if err != nil {
		return cfg, err
	}
	for key := range cfg.saved {
		// A newly given object also replaces the saved paths into it.
		if _, replaced := givenPlain.At(key); replaced {
			delete(cfg.saved, key)
			delete(cfg.kept, key)
		}
	}
	for _, layer := range []values{kept, given} {
		for key, value := range layer {
			cfg.values[key], cfg.kept[key] = value, true
		}
	}
	if err := s.enterEnvironment(ctx, &cfg, before, extra, file); err != nil {
		return cfg, err
	}
	if s.runsProgram() {
		if err := s.complete(ctx, cfg); err != nil {
			return cfg, err
		}
	}
	return cfg, s.planSave(&cfg, file, inFile, kept)
}

// checkUnsets refuses an unset that looks like a typo for a kept key, since that value would stay in force. Any other
// unset of a missing key only gets a warning.
func (s *session) checkUnsets(before stackHistory) error {
	for _, text := range s.spec.Unset {
		key, err := program.ParseKey(s.stack.Name.Project, text)
		if err != nil {
			return err
		}
		if _, has := before.kept[key]; has {
			continue
		}
		if meant, isTypo := program.Mistyped(key, sortedKeys(before.kept)); isTypo {
			return fmt.Errorf("there is no kept value of %s to unset, but there is one of %s", text, meant)
		}
		s.warnf("there is no kept value of %s to unset; one that was written into a stack file by hand must be removed there", text)
	}
	return nil
}

func sortedKeys[M ~map[config.Key]V, V any](values M) []config.Key {
	return slices.SortedFunc(maps.Keys(values), func(a, b config.Key) int { return cmp.Compare(a.String(), b.String()) })
}

// decryptStored decrypts stored config. It drops the secrets that manager cannot decrypt, such as those under an
// earlier key.
func decryptStored(stored config.Map, manager secrets.Manager) values {
	opened := values{}
	for key, value := range stored {
		if manager != nil {
			_ = opened.addStored(key, value, manager.Decrypter())
		}
	}
	return opened
}

func (s *session) givenValues(ctx context.Context, extra stackFile, manager secrets.Manager, under values, kept config.Map) (values, error) {
	given, err := s.openValues(ctx, extra, manager)
	if err != nil {
		return nil, err
	}
	for text, value := range s.spec.Config {
		key, err := program.ParseKey(s.stack.Name.Project, text)
		if err != nil {
			return nil, err
		}
		if value.Unknown && s.spec.Operation != run.Preview {
			return nil, fmt.Errorf("%s is unknown, which only a preview can take", text)
		} else if value.Unknown {
			value.Text, value.Object = program.Unknown, false
		}
		given.set(key, program.Value{Text: value.Text, Secret: value.Secret, Object: value.Object})
	}
	plain, err := given.plain()
	for key, value := range plain {
		// A new value for a secret is a secret.
		wasSecret := (kept[key].Secure() || under[key].Secure()) && !s.unsets(key)
		// When the program runs, complete marks its declared secrets.
		if !value.Secret && (wasSecret || (!s.runsProgram() && s.checkout != nil && s.checkout.Program.HoldsSecret(key))) {
			given.set(key, program.Value{Text: value.Text, Secret: true})
		}
	}
	return given, err
}

func (s *session) unsets(key config.Key) bool {
	return slices.ContainsFunc(s.spec.Unset, func(text string) bool {
		unset, err := program.ParseKey(s.stack.Name.Project, text)
		return err == nil && unset == key
	})
}

// keptValues decrypts the values from earlier runs that this run neither replaces nor unsets.
func (s *session) keptValues(ctx context.Context, before stackHistory, given values, manager secrets.Manager) (values, error) {
	kept := decryptStored(before.kept, manager)
	if len(kept) < len(before.kept) && before.keptKey != nil {
		if earlier, err := s.keyring.Open(ctx, before.keptKey.Type, before.keptKey.State, nil); err == nil {
			kept = decryptStored(before.kept, earlier)
		}
	}
	plain, err := given.plain()
	if err != nil {
		return nil, err
	}
	for key := range before.kept {
		_, replaced := plain.At(key)
		if _, opened := kept[key]; replaced || s.unsets(key) {
			delete(kept, key)
		} else if !opened && s.runsProgram() {
			return nil, fmt.Errorf("the kept secret %[1]s cannot be decrypted with the stack's present key: "+
				"give it again with --secret %[1]s, or drop it with --unset %[1]s", key)
		}
	}
	return kept, nil
}

// checkHidden refuses a kept value that hides another in the user's stack file, since Pulumi's CLI would then deploy a
// different value. If we cannot write the file it only warns: overriding such a file is what kept values are for.
func (s *session) checkHidden(kept values, inFile program.Config, fileName string) error {
	plain, err := kept.plain()
	for _, key := range sortedKeys(plain) {
		switch hidden, has := inFile.At(key); {
		case !has || program.SameValue(hidden, plain[key]):
		case s.writesStackFile():
			return fmt.Errorf("%[1]s has one value in %[2]s and another that an earlier run kept: "+
				"pass --unset %[1]s to use the file's, or give the right one with -c or --secret; `stackyard config` shows the kept one", key, fileName)
		default:
			s.warnf("the value of %[1]s kept from an earlier run hides the one in %[2]s: pass --unset %[1]s to use the file's", key, fileName)
		}
	}
	return err
}
