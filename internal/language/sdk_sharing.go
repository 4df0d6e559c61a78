package language

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/fsutil"
)

// sdkPaths are the paths of a program's generated SDKs, relative to the folder that the program installs in. Other
// local packages stop an install from being shared. SDKs do not, since their markers' digests go into the cache key.
type sdkPaths []string

// sdksFrom returns the SDKs' paths relative to dir, and whether they all lie inside dir.
func (task installTask) sdksFrom(dir string) (paths sdkPaths, inside bool) {
	inside = true
	for _, sdk := range generatedSDKs(task.RootDirectory()) {
		path, _ := filepath.Rel(dir, sdk)
		paths, inside = append(paths, path), inside && filepath.IsLocal(path)
	}
	return paths, inside
}

// maskReferences replaces each reference to an SDK in a package manager's file with a plain name, so that the file can be searched for other paths.
func (s sdkPaths) maskReferences(content []byte) []byte {
	for _, path := range s {
		reference := regexp.MustCompile(`(?m)(?:\bpath\s*=\s*)?(^|["'\s])(?:file:)?(?:\./)?` + regexp.QuoteMeta(path) + `/?(["'\s]|$)`)
		content = reference.ReplaceAll(content, []byte("${1}sdk${2}"))
	}
	return content
}

// key is the SDKs' part of a shared install's key.
func (s sdkPaths) key(dir string) string {
	return strings.Join(s, " ") + digestFiles(sdkMarkers(inDir(dir, s...))...)
}

// hardLink replaces the SDKs below to with hard links to the SDKs below from.
func (s sdkPaths) hardLink(ctx context.Context, from, to string) error {
	for _, path := range s {
		source, target := filepath.Join(from, path), filepath.Join(to, path)
		marker, err := os.ReadFile(filepath.Join(source, sdkMarker))
		if err == nil {
			err = refillSDK(target, marker, func() error { return hardLinkFiles(ctx, source, target) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refillSDK empties a generated SDK's folder and has fill fill it. The marker is there but empty meanwhile, so that after an
// interruption the folder passes neither for a whole SDK nor for the user's own.
func refillSDK(dir string, marker []byte, fill func() error) error {
	if err := stamp(filepath.Join(dir, sdkMarker)).write(""); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != sdkMarker {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	if err == nil {
		err = fill()
	}
	if err != nil {
		return fmt.Errorf("writing the SDK %s: %w", dir, err)
	}
	return os.WriteFile(filepath.Join(dir, sdkMarker), marker, 0o600)
}

// hardLinkFiles fills the folder to with hard links to the files below from, except SDK markers.
func hardLinkFiles(ctx context.Context, from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil || ctx.Err() != nil || path == from || entry.Name() == sdkMarker:
			return errors.Join(err, ctx.Err())
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		case entry.Type() == fs.ModeSymlink:
			destination, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(destination, target))
		// Top-level files are copied, since a package manager rewrites them in place and would change the cache through a
		// link. So are files that cannot be linked, as across file systems.
		case filepath.Dir(path) == from || os.Link(path, target) != nil:
			return fsutil.CopyFile(target, path, nil)
		}
		return nil
	})
}
