package state

import (
	"context"
	"fmt"
	"strings"

	"gocloud.dev/blob"
)

func (b *Backend) isPostgres() bool { return strings.HasPrefix(b.url, "postgres://") }

// checkNoLookalike refuses a name that differs from another stack's only where one of them has an underscore. Pulumi's
// PostgreSQL driver takes an underscore for a wildcard, and panics when two stacks match. Only the stacks whose names
// start with prefix are compared.
func (b *Backend) checkNoLookalike(ctx context.Context, name Name, prefix string) error {
	if !b.isPostgres() {
		return nil
	}
	objects, err := listAll(ctx, b.store.bucket, &blob.ListOptions{Prefix: stacksFolder + prefix})
	for _, object := range objects {
		other, _, isCheckpoint := strings.Cut(strings.TrimPrefix(object.Key, stacksFolder), ".json")
		if own := name.String(); isCheckpoint && other != own && (likeMatches(own, other) || likeMatches(other, own)) {
			return fmt.Errorf("the PostgreSQL backend cannot tell stack %s from %s, as it reads _ as any character: choose another name", own, other)
		}
	}
	return err
}

func likeMatches(pattern, text string) bool {
	if len(pattern) != len(text) {
		return false
	}
	for i := range len(pattern) {
		if pattern[i] != '_' && pattern[i] != text[i] {
			return false
		}
	}
	return true
}
