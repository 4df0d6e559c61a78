package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/cenkalti/backoff/v5"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// Pulumi's layout, and the one folder that we add to it.
const (
	stacksFolder   = ".pulumi/stacks/"
	historyFolder  = ".pulumi/history/"
	backupsFolder  = ".pulumi/backups/"
	locksFolder    = ".pulumi/locks/" + selfManagedOrganization + "/"
	journalsFolder = ".pulumi/journals/"
)

// writeAttempts is enough tries to outlast a short outage, which would otherwise fail the update.
const writeAttempts = 10

// store holds the objects of a self-managed backend.
type store struct {
	bucket *blob.Bucket
	// folder is nil unless the objects are local files, which we write ourselves.
	folder     *folder
	lastLoaded atomic.Pointer[loadedCheckpoint]
}

// put writes an object of a stack atomically and durably.
func (s *store) put(ctx context.Context, owner Name, key string, content []byte) error {
	if s.folder != nil {
		return s.folder.put(owner, key, content)
	}
	return s.bucket.WriteAll(ctx, key, content, &blob.WriterOptions{ContentType: "application/octet-stream"})
}

// write is put with retries.
func (s *store) write(ctx context.Context, owner Name, key string, content []byte) error {
	attempt := func() (struct{}, error) {
		err := s.put(ctx, owner, key, content)
		if isPermanent(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	if _, err := backoff.Retry(ctx, attempt, backoff.WithMaxTries(writeAttempts)); err != nil {
		return fmt.Errorf("writing %s: %w", key, err)
	}
	return nil
}

// isPermanent reports whether retrying a failed write is useless, as on a full disk.
func isPermanent(err error) bool {
	for _, permanent := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EROFS, syscall.ENOTDIR, fs.ErrPermission} {
		if errors.Is(err, permanent) {
			return true
		}
	}
	return false
}

// remove deletes an object that may not exist.
func (s *store) remove(ctx context.Context, key string) error {
	err := s.bucket.Delete(ctx, key)
	if err == nil || isMissing(err) {
		return nil
	}
	// The PostgreSQL driver gives no code to the error for a missing key.
	if exists, existsErr := s.bucket.Exists(ctx, key); existsErr == nil && !exists {
		return nil
	}
	return fmt.Errorf("removing %s: %w", key, err)
}

func isMissing(err error) bool { return gcerrors.Code(err) == gcerrors.NotFound }

// listFiles returns the objects of one folder whose keys start with prefix.
func (s *store) listFiles(ctx context.Context, prefix string) ([]*blob.ListObject, error) {
	objects, err := list(ctx, s.bucket, prefix)
	if err != nil {
		// S3's directory buckets take only a prefix that ends with a slash.
		objects, err = list(ctx, s.bucket, path.Dir(prefix)+"/")
	}
	return slices.DeleteFunc(objects, func(object *blob.ListObject) bool { return !strings.HasPrefix(object.Key, prefix) }), err
}

// keys returns all keys that start with prefix.
func (s *store) keys(ctx context.Context, prefix string) ([]string, error) {
	objects, err := listAll(ctx, s.bucket, &blob.ListOptions{Prefix: prefix})
	// Retry, since a listing of files or rows fails if one is deleted meanwhile.
	for tries := 1; isMissing(err) && tries < writeAttempts; tries++ {
		objects, err = listAll(ctx, s.bucket, &blob.ListOptions{Prefix: prefix})
	}
	var keys []string
	for _, object := range objects {
		// PostgreSQL reads an underscore in the prefix as any character.
		if strings.HasPrefix(object.Key, prefix) {
			keys = append(keys, object.Key)
		}
	}
	return keys, err
}
