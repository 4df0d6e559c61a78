package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// stackConfig is the config of one operation.
type stackConfig struct {
	values values
	// kept holds the keys whose values later runs start from.
	kept         map[config.Key]bool
	environments []string
	// environment is the ESC definition, if any, and fromESC holds the keys that only it gave.
	environment *workspace.Environment
	fromESC     map[config.Key]bool
}

// resolveConfig lays, each over the next: the spec's values, its config file, kept values,
// the stack file, ESC and the program's defaults. The stack's manager is nil if it has none yet.
func (s *session) resolveConfig(ctx context.Context, file stackFile, before past, manager secrets.Manager) (stackConfig, error) {
	cfg := stackConfig{kept: map[config.Key]bool{}}
	var extra stackFile
	var err error
	if s.spec.ConfigFile != "" {
		if extra, err = s.readSettings(s.spec.ConfigFile); err != nil {
			return cfg, err
		}
	}
	if !s.runsProgram() {
		// Providers have their settings in state. The last config is only carried on, for `pulumi config refresh`.
		cfg.values = s.openPast(before.config, manager)
	} else if cfg.values, err = s.openValues(ctx, file, manager); err != nil {
		return cfg, err
	}
	given, err := s.givenValues(ctx, extra, manager, cfg.values, before.kept)
	if err != nil {
		return cfg, err
	}
	kept, err := s.keptValues(ctx, before, given, manager)
	if err != nil {
		return cfg, err
	}
	if s.runsProgram() {
		s.warnOfHidden(kept, cfg.values, file.name)
		s.warnOfUndeclared()
	}
	for _, layer := range []values{kept, given} {
		for key, value := range layer {
			cfg.values[key], cfg.kept[key] = value, true
		}
	}
	if err := s.enterEnvironment(ctx, &cfg, before, extra, file); err != nil || !s.runsProgram() {
		return cfg, err
	}
	return cfg, s.complete(ctx, cfg)
}

// openPast drops what an earlier key of the stack encrypted.
func (s *session) openPast(stored config.Map, manager secrets.Manager) values {
	opened := values{}
	for key, value := range stored {
		if manager != nil {
			_ = opened.open(key, value, manager.Decrypter())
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
		given.set(key, program.Value{Text: value.Text, Secret: value.Secret, Object: value.Object})
	}
	plain, err := given.plain()
	for key, value := range plain {
		// A new value for a secret is a secret.
		wasSecret := (kept[key].Secure() || under[key].Secure()) && !s.unsets(key)
		// A run of the program sees to declared secrets itself.
		if !value.Secret && (wasSecret || (!s.runsProgram() && s.declaresSecret(key))) {
			given.set(key, program.Value{Text: value.Text, Secret: true})
		}
	}
	return given, err
}

func (s *session) declaresSecret(key config.Key) bool {
	return s.checkout != nil && slices.ContainsFunc(s.checkout.Program.Parameters, func(parameter program.Parameter) bool {
		return parameter.Secret && s.checkout.Program.Key(parameter) == key
	})
}

func (s *session) unsets(key config.Key) bool {
	return slices.ContainsFunc(s.spec.Unset, func(text string) bool {
		unset, err := program.ParseKey(s.stack.Name.Project, text)
		return err == nil && unset == key
	})
}

// keptValues opens the values of earlier runs that this one neither replaces nor unsets.
func (s *session) keptValues(ctx context.Context, before past, given values, manager secrets.Manager) (values, error) {
	for _, text := range s.spec.Unset {
		key, err := program.ParseKey(s.stack.Name.Project, text)
		if err != nil {
			return nil, err
		}
		if _, has := before.kept[key]; !has {
			s.warnf("there is no kept value of %s to unset", text)
		}
	}
	kept := s.openPast(before.kept, manager)
	if len(kept) < len(before.kept) && before.keptKey != nil {
		if earlier, err := s.keyring.Open(ctx, before.keptKey.Type, before.keptKey.State, nil); err == nil {
			kept = s.openPast(before.kept, earlier)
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

func (s *session) warnOfHidden(kept, inFile values, fileName string) {
	for _, key := range slices.SortedFunc(maps.Keys(kept), func(a, b config.Key) int { return cmp.Compare(a.String(), b.String()) }) {
		if hidden, has := inFile[key]; has {
			keptText, _ := kept[key].Value(inMemory)
			if fileText, _ := hidden.Value(inMemory); fileText != keptText {
				s.warnf("the value of %[1]s kept from an earlier run hides the one in %[2]s: pass --unset %[1]s to use the file's", key, fileName)
			}
		}
	}
}

// warnOfUndeclared catches a mistyped key, which would leave its parameter at the default.
func (s *session) warnOfUndeclared() {
	declared := s.checkout.Program
	if len(declared.Parameters) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(s.spec.Config)) {
		key := config.MustMakeKey(declared.Name(), name)
		isKey := func(parameter program.Parameter) bool {
			outer, _ := program.Enclosing(declared.Key(parameter))
			return declared.Key(parameter) == key || outer == key
		}
		if !strings.Contains(name, ":") && !slices.ContainsFunc(declared.Parameters, isKey) {
			s.warnf("%s declares no parameter %s; `stackyard inspect` lists those that it does", declared.Name(), name)
		}
	}
}

// enterEnvironment opens the ESC environment of the first file that has one. Without a source, the last update's does.
func (s *session) enterEnvironment(ctx context.Context, cfg *stackConfig, before past, files ...stackFile) error {
	settings := &workspace.ProjectStack{}
	if !s.runsProgram() && len(before.environments) > 0 {
		settings.Environment = workspace.NewEnvironment(before.environments)
	}
	for _, file := range slices.Backward(files) {
		if file.settings != nil && len(file.settings.EnvironmentBytes()) > 0 {
			settings = file.settings
		}
	}
	if len(s.spec.Environments) > 0 && (s.runsProgram() || len(before.environments) == 0) {
		settings.Environment = settings.Environment.Append(s.spec.Environments...)
	}
	definition := settings.EnvironmentBytes()
	if len(definition) == 0 {
		return nil
	}
	fromESC, leave, err := s.stack.EnterEnvironment(ctx, definition, s.maxRunTime)
	if err != nil {
		return err
	}
	s.atClose(func() error { leave(); return nil })
	cfg.environments = settings.Environment.Imports()
	// With a project that declares no config, this merges ESC's alone.
	bare := &workspace.Project{Name: tokens.PackageName(s.stack.Name.Project)}
	own := maps.Clone(cfg.values)
	err = pkgworkspace.ApplyProjectConfig(ctx, s.stack.Name.Stack, bare, fromESC, config.Map(cfg.values), inMemory, inMemory)
	cfg.environment, cfg.fromESC = settings.Environment, map[config.Key]bool{}
	for key := range cfg.values {
		_, isOwn := own[key]
		cfg.fromESC[key] = !isOwn
	}
	return err
}

// complete asks for what is missing, applies defaults and checks types.
func (s *session) complete(ctx context.Context, cfg stackConfig) error {
	plain, err := cfg.values.plain()
	if err != nil {
		return err
	}
	before, declared := maps.Clone(plain), s.checkout.Program
	if s.console.Prompter != nil {
		for _, parameter := range declared.Missing(plain) {
			answer, err := s.askFor(ctx, parameter)
			if err != nil {
				return err
			}
			plain[declared.Key(parameter)], cfg.kept[declared.Key(parameter)] = program.Value{Text: answer}, true
		}
	}
	completed, err := declared.Complete(plain)
	if _, missing := errors.AsType[*program.MissingError](err); missing {
		return fmt.Errorf("%w\nGive each with -c KEY=VALUE, or with --secret KEY if it is a secret", err)
	} else if err != nil {
		return err
	}
	for key, value := range completed {
		if earlier, had := before[key]; !had || earlier != value {
			cfg.values.set(key, value)
		}
	}
	// A key that has moved must not stay behind in clear. One under the project's former name
	// has moved to the present one, and a path into a provider's setting into that setting.
	for key := range plain {
		if _, stays := completed[key]; stays {
			continue
		}
		moved := config.MustMakeKey(declared.Name(), key.Name())
		if _, inObject := completed.At(key); inObject {
			moved, _ = program.Enclosing(key)
		}
		delete(cfg.values, key)
		if cfg.kept[key] {
			delete(cfg.kept, key)
			cfg.kept[moved] = true
		}
	}
	return nil
}

// askFor asks until the answer has the parameter's type.
func (s *session) askFor(ctx context.Context, parameter program.Parameter) (string, error) {
	for {
		answer, err := s.console.Prompter.Parameter(ctx, parameter)
		if err != nil {
			return "", err
		}
		if err = parameter.Check(answer); err == nil {
			return answer, nil
		}
		s.warnf("%v", err)
	}
}
