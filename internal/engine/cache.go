package engine

import (
	"context"

	"github.com/stackyard-dev/stackyard/internal/cache"
)

// boundCache has the cache trimmed last of all, when the stack's lock is already released.
func (s *session) boundCache(ctx context.Context) error {
	if _, err := cache.MaxBytes(); err != nil {
		return err
	}
	s.atClose(func() error {
		if err := s.holds.Finish(ctx, s.home); err != nil && ctx.Err() == nil {
			s.warnf("could not trim the cache: %v", err)
		}
		return nil
	})
	return nil
}
