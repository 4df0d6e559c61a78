package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/network"
)

// Workspace is a folder that one source is written into directly, for a run that needs no [Store]. Each Write method
// replaces the top-level entries that its source has, and keeps any others.
type Workspace struct {
	// Root is the folder, created if need be.
	Root string
	// Dir is the program's folder, which the source must have; slash-separated, and "" for the top.
	Dir    string
	Limits archive.Limits
}

// WriteConfigMap lays out a ConfigMap's keys.
func (w Workspace) WriteConfigMap(ctx context.Context, files map[string][]byte, layout ConfigMapLayout) error {
	return w.write("the ConfigMap", func(f fetcher) (string, error) {
		tree, err := arrangeConfigMap(ctx, files, layout, w.Dir, f.limits)
		if err != nil {
			return "", err
		}
		return tree.write(ctx, filepath.Join(f.storeDir, filesDir), f.limits)
	})
}

// WriteFiles writes text under slash-separated paths.
func (w Workspace) WriteFiles(ctx context.Context, files map[string]string) error {
	return w.write("the program", func(f fetcher) (string, error) {
		root := filepath.Join(f.storeDir, filesDir)
		return root, archive.Unpack(ctx, root, f.limits, false, func(u *archive.Unpacker) error {
			for _, name := range slices.Sorted(maps.Keys(files)) {
				if err := u.File(name, 0, int64(len(files[name])), strings.NewReader(files[name])); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// WriteArchive unpacks a zip or tar archive as it is, without entering a lone top folder.
func (w Workspace) WriteArchive(ctx context.Context, content []byte) error {
	return w.write("the archive", func(f fetcher) (string, error) {
		root := filepath.Join(f.storeDir, filesDir)
		return root, archive.Unpack(ctx, root, f.limits, false, func(u *archive.Unpacker) error {
			return u.Archive(bytes.NewReader(content), int64(len(content)))
		})
	})
}

// WriteGit writes a commit of a remote repository, signing in with creds alone, and gives any warnings.
func (w Workspace) WriteGit(ctx context.Context, address, commit string, creds git.Credentials) (warnings []string, err error) {
	remote, err := git.ParseAddress(address)
	if err != nil {
		return nil, err
	}
	if !git.IsCommit(commit) {
		return nil, git.ErrNotACommit(commit)
	}
	creds = creds.WithKnownHosts(remote)
	err = w.write("repository "+network.Location(remote), func(f fetcher) (string, error) {
		f.ref, f.credentials = Ref{Kind: Git, remote: remote}, &creds
		if f.ref.dir, err = cleanSubfolder(w.Dir); err != nil {
			return "", err
		}
		tree, err := f.fetchGit(ctx, commit)
		warnings = append(warnings, tree.Warnings...)
		return tree.Root, err
	})
	return warnings, err
}

// write runs fetch in a hidden folder of Root, which may be the only writable place. It then moves the entries of the
// folder that fetch returns up into Root.
func (w Workspace) write(subject string, fetch func(fetcher) (root string, err error)) error {
	dir, err := cleanSubfolder(w.Dir)
	if err != nil {
		return err
	}
	scratch := filepath.Join(w.Root, ".stackyard-partial")
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o755)); err != nil {
		return fmt.Errorf("the workspace is not writable: %w", err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	root, err := fetch(fetcher{storeDir: scratch, limits: w.Limits.WithDefaults()})
	if err == nil {
		err = requireSubfolder(root, dir)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", subject, err)
	}
	entries, err := os.ReadDir(root)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		place := filepath.Join(w.Root, entry.Name())
		if place == scratch {
			continue
		}
		if err := errors.Join(os.RemoveAll(place), os.Rename(filepath.Join(root, entry.Name()), place)); err != nil {
			return err
		}
	}
	return nil
}
