package language

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/fsutil"
)

// sdkPaths are the paths of a program's generated SDKs, from the folder that it installs in.
// An SDK's mark has the digest of its content, so an install that needs no other local package can be shared.
type sdkPaths []string

// sdksFrom reports false if an SDK lies outside dir.
func (j job) sdksFrom(dir string) (paths sdkPaths, inside bool) {
	inside = true
	for _, sdk := range generatedSDKs(j.RootDirectory()) {
		path, _ := filepath.Rel(dir, sdk)
		paths, inside = append(paths, path), inside && filepath.IsLocal(path)
	}
	return paths, inside
}

// hide replaces each reference to an SDK in a package manager's file with a plain name, so that the file can be searched for other paths.
func (s sdkPaths) hide(content []byte) []byte {
	for _, path := range s {
		reference := regexp.MustCompile(`(?m)(?:\bpath\s*=\s*)?(^|["'\s])(?:file:)?(?:\./)?` + regexp.QuoteMeta(path) + `/?(["'\s]|$)`)
		content = reference.ReplaceAll(content, []byte("${1}sdk${2}"))
	}
	return content
}

// key is the SDKs' part of a shared install's key.
func (s sdkPaths) key(dir string) string {
	return strings.Join(s, " ") + digestFiles(sdkMarks(inDir(dir, s...))...)
}

// link replaces the SDKs in one folder with links to those in another.
func (s sdkPaths) link(ctx context.Context, from, to string) error {
	for _, path := range s {
		source, target := filepath.Join(from, path), filepath.Join(to, path)
		content, err := os.ReadFile(filepath.Join(source, sdkMark))
		if err = errors.Join(err, os.RemoveAll(target)); err != nil {
			return err
		}
		// Until its mark is filled in, the next run generates the SDK again.
		mark := filepath.Join(target, sdkMark)
		if err := errors.Join(os.MkdirAll(target, 0o755), os.WriteFile(mark, nil, 0o600), linkFiles(ctx, source, target)); err != nil {
			return err
		}
		if err := os.WriteFile(mark, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// linkFiles fills the folder to with hard links to the files below from. It leaves out our own marks.
func linkFiles(ctx context.Context, from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil || ctx.Err() != nil || path == from || entry.Name() == sdkMark:
			return errors.Join(err, ctx.Err())
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		case entry.Type() == fs.ModeSymlink:
			destination, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(destination, target))
		// A package manager rewrites the files at the top in place, and another file system takes no links.
		case filepath.Dir(path) == from || os.Link(path, target) != nil:
			return fsutil.CopyFile(target, path, nil)
		}
		return nil
	})
}
