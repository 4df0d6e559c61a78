package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/network"
)

var archiveExtension = regexp.MustCompile(`(?i)\.(zip|tar\.gz|tgz|tar)$`)

func hasArchiveExtension(name string) bool { return archiveExtension.MatchString(name) }

func namesArchive(u *url.URL) bool {
	location, _, _ := cutSubfolder(u.Path)
	return hasArchiveExtension(location) || u.Query().Has("digest")
}

// parseArchive reads the subfolder and the digest, and gives the rest of the query untouched,
// since a signature covers its exact bytes.
func parseArchive(u *url.URL) (ref Ref, query string, err error) {
	ref.Kind = Archive
	_, dir, _ := cutSubfolder(u.Path)
	if ref.dir, err = cleanSubfolder(dir); err != nil {
		return Ref{}, "", err
	}
	var kept []string
	for option := range strings.SplitSeq(u.RawQuery, "&") {
		if !strings.HasPrefix(option+"=", "digest=") {
			kept = append(kept, option)
		} else if ref.digest, err = parseDigest(u.Query().Get("digest")); err != nil {
			return Ref{}, "", err
		}
	}
	return ref, strings.Join(kept, "&"), nil
}

func parseRemoteArchive(u *url.URL) (Ref, error) {
	ref, query, err := parseArchive(u)
	if err != nil {
		return Ref{}, err
	}
	ref.remote = &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, RawQuery: query}
	ref.remote.Path, _, _ = cutSubfolder(u.Path)
	ref.remote.RawPath, _, _ = cutSubfolder(u.RawPath)
	return ref, nil
}

func parseLocalArchive(u *url.URL, baseDir string) (Ref, error) {
	ref, query, err := parseArchive(u)
	if err != nil {
		return Ref{}, err
	}
	if query != "" {
		return Ref{}, errors.New("a local archive takes no option but ?digest=sha256:<hex>")
	}
	location, _, _ := cutSubfolder(u.Path)
	ref.path, err = absolute(filepath.FromSlash(location), baseDir)
	return ref, err
}

func (f fetcher) fetchArchive(ctx context.Context, revision string) (Tree, error) {
	digest, err := f.requiredDigest(revision)
	if err != nil {
		return Tree{}, err
	}
	if digest == "" || !f.has(digest) {
		if digest, err = f.storeArchive(ctx, digest); err != nil {
			return Tree{}, err
		}
	}
	return f.unpackedTree(digest, archiveIdentity(f.ref))
}

// storeArchive brings the archive into the store and gives its digest, which must be want if that is set.
func (f fetcher) storeArchive(ctx context.Context, want string) (string, error) {
	content, err := f.openArchive(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = content.Close() }()
	spooled, err := f.spool(ctx, content)
	if err != nil {
		return "", err
	}
	defer spooled.discard()
	if want != "" && spooled.digest != want {
		return "", fmt.Errorf("its digest is %s, not the expected %s; if the change is meant, ask for the new digest",
			spooled.digest, want)
	}
	return spooled.digest, f.addArchive(ctx, spooled.digest, spooled)
}

func (f fetcher) openArchive(ctx context.Context) (io.ReadCloser, error) {
	if !f.ref.IsLocal() {
		return network.Download(ctx, f.ref.remote, f.limits)
	}
	info, err := os.Stat(f.ref.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("there is no such file; check the path")
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file; name an archive or a folder")
	case info.Size() > f.limits.MaxBytes:
		return nil, f.limits.ErrBytes("the file")
	}
	return os.Open(f.ref.path)
}

// spooledFile is a private copy of an archive, so the bytes that were hashed are those unpacked.
type spooledFile struct {
	file    *os.File
	size    int64
	digest  string
	discard func()
}

func (f fetcher) spool(ctx context.Context, content io.Reader) (spooledFile, error) {
	dir, remove, err := f.scratch()
	if err != nil {
		return spooledFile{}, err
	}
	file, err := os.Create(filepath.Join(dir, "archive"))
	if err != nil {
		remove()
		return spooledFile{}, err
	}
	discard := func() {
		_ = file.Close()
		remove()
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash),
		archive.Cap(ctx, content, f.limits.MaxBytes, f.limits.ErrDownloadBytes()))
	if err != nil {
		discard()
		return spooledFile{}, network.ErrTransfer(err)
	}
	return spooledFile{file: file, size: size, digest: fmt.Sprintf("sha256:%x", hash.Sum(nil)), discard: discard}, nil
}

func (f fetcher) addArchive(ctx context.Context, revision string, spooled spooledFile) error {
	return f.addAtomically(revision, func(entry string) error {
		return archive.Unpack(ctx, filepath.Join(entry, filesDir), f.limits, true, func(u *archive.Unpacker) error {
			return u.Archive(spooled.file, spooled.size)
		})
	})
}

// unpackedTree describes a stored archive or OCI artifact. A wrapping folder becomes the root, so
// that its name, which tends to hold a version, is no part of Tree.Dir.
func (f fetcher) unpackedTree(revision, identity string) (Tree, error) {
	root := filepath.Join(f.entry(revision), filesDir)
	dir, stableDir := f.ref.dir, f.ref.dir
	if wrapper := archive.WrappingFolder(root); wrapper != "" {
		root = filepath.Join(root, wrapper)
		// The subfolder may be spelt with the wrapper, too.
		if first, rest, _ := strings.Cut(dir, "/"); first == wrapper && !isDir(filepath.Join(root, dir)) {
			dir, stableDir = rest, path.Join(withoutVersion(first), rest)
		}
	}
	if err := requireSubfolder(root, dir); err != nil {
		return Tree{}, err
	}
	return Tree{
		Root:     root,
		Dir:      cmp.Or(dir, "."),
		Revision: revision,
		Name:     projectName(identity, stableDir),
		Identity: withSubfolder(identity, stableDir),
	}, nil
}
