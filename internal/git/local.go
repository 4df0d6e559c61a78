package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/go-git/go-billy/v6"
	"github.com/go-git/go-billy/v6/osfs"
	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/cache"
	"github.com/go-git/go-git/v6/storage/filesystem"
	"github.com/go-git/go-git/v6/storage/filesystem/dotgit"
)

// largeObjectBytes is the size past which an object is streamed and not held in memory.
const largeObjectBytes = 1 << 20

// localRepository reads objects in place, with no transfer.
type localRepository struct {
	path    string
	storage *filesystem.Storage
}

func newStorage(files, alternates billy.Filesystem) *filesystem.Storage {
	return filesystem.NewStorageWithOptions(files, cache.NewObjectLRUDefault(),
		filesystem.Options{LargeObjectThreshold: largeObjectBytes, AlternatesFS: alternates})
}

func (l *localRepository) objects(context.Context, string) (*filesystem.Storage, error) {
	if l.storage != nil {
		return l.storage, nil
	}
	dirs, ok := FindRepository(l.path)
	if !ok {
		return nil, errors.New("there is no git repository at that path; name its top, with any subfolder after //")
	}
	if isDir(filepath.Join(dirs.common, "reftable")) || dirs.config().Section("extensions").Option("objectformat") == "sha256" {
		return nil, errors.New("repositories with reftables or SHA-256 commits are not supported; name a checked-out folder instead")
	}
	// A clone made with --shared or --reference borrows objects from anywhere on the disk.
	disk := osfs.New(filepath.VolumeName(dirs.common) + string(filepath.Separator))
	l.storage = newStorage(dotgit.NewRepositoryFilesystem(osfs.New(dirs.own), osfs.New(dirs.common)), disk)
	return l.storage, nil
}

func (l *localRepository) Refs(ctx context.Context) (Refs, error) {
	storage, err := l.objects(ctx, "")
	if err != nil {
		return nil, err
	}
	var references []*plumbing.Reference
	iterator, err := storage.IterReferences()
	if err == nil {
		err = iterator.ForEach(func(reference *plumbing.Reference) error {
			references = append(references, reference)
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("its refs cannot be read: %w", err)
	}
	// An annotated tag is left for findCommit to peel, which spares reading every tag here.
	return newRefs(references), nil
}

func (l *localRepository) Close() {
	if l.storage != nil {
		_ = l.storage.Close()
	}
}
