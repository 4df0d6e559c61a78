package engine

import (
	"context"

	"github.com/stackyard-dev/stackyard/internal/cache"
)

// trimCacheAtClose registers the first cleanup, so that the cache is trimmed last, after the stack's lock is released.
func (s *session) trimCacheAtClose(ctx context.Context) error {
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
