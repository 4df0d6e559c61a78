package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// checkKeys refuses a mistyped key, which would leave its parameter at the default. A program may read keys that it
// does not declare, so a key that resembles no declared one only gets a warning.
func (s *session) checkKeys(kept values, files ...stackFile) error {
	declared := s.checkout.Program
	for _, file := range files {
		if file.path != "" {
			if err := declared.CheckStackFileKeys(file.path); err != nil {
				return err
			}
		}
	}
	for _, key := range sortedKeys(kept) {
		if err := declared.CheckKey(key); err != nil {
			return fmt.Errorf("an earlier run kept a value that reaches nothing, so pass --unset %s: %w", key, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.spec.Config)) {
		key, err := program.ParseKey(declared.Name(), name)
		if err = cmp.Or(err, declared.CheckKey(key)); err != nil {
			return err
		}
		if declared.Lacks(key) {
			s.warnf("%s declares no parameter %s%s", declared.Name(), name, s.advising("; `stackyard inspect` lists those that it does", ""))
			s.result.Undeclared = append(s.result.Undeclared, name)
		}
	}
	return nil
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
	if _, missing := errors.AsType[*program.MissingError](err); missing && !s.spec.Options.Unattended {
		return fmt.Errorf("%w\nGive each with -c KEY=VALUE, or with --secret KEY if it is a secret", err)
	} else if err != nil {
		return err
	}
	for key, value := range completed {
		if value.LooksEncrypted() {
			return fmt.Errorf(`%s holds a map whose only key is "secure", which Pulumi takes for an encrypted value: `+
				"add another key to that map, or make the whole value a secret", key)
		}
		if earlier, had := before[key]; !had || earlier != value {
			cfg.values.set(key, value)
		}
	}
	// Complete moves some keys: from the project's former name to its present one, and from a path into the provider
	// setting that encloses it. Remove the old key, whose value may be a secret in clear.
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
