package engine

import (
	"context"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// listKept puts the kept config into the result. It needs the stack's key only to show secrets.
func (s *session) listKept(ctx context.Context) error {
	if err := s.openStack(ctx); err != nil {
		return err
	}
	before, err := s.readHistory(ctx)
	if err != nil {
		return err
	}
	var opened values
	if s.spec.Options.ShowSecrets {
		manager, err := s.openPresentManager(ctx)
		if err != nil {
			return err
		}
		if opened, err = s.keptValues(ctx, before, nil, manager); err != nil {
			return err
		}
	}
	s.result.Kept = map[string]string{}
	for key, stored := range before.kept {
		name := key.String()
		if key.Namespace() == s.stack.Name.Project {
			name = key.Name()
		}
		if value, has := opened[key]; has {
			stored = value
		} else if stored.Secure() {
			s.result.Kept[name] = run.SecretText
			continue
		}
		if s.result.Kept[name], err = stored.Value(inMemory); err != nil {
			return err
		}
	}
	return nil
}
