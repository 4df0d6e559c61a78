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
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/program"
)

// parseFrozen reads "name[//dir]". The name is only for people: the revision says which files are meant.
func parseFrozen(text string) (ref Ref, err error) {
	name, dir, _ := cutSubfolder(text)
	if name == "" || unsafeNamePattern.MatchString(name) {
		return Ref{}, errors.New("the source does not name a frozen folder; only a portal makes frozen:// sources")
	}
	ref = Ref{Kind: Frozen, remote: &url.URL{Scheme: string(Frozen), Host: name}}
	ref.dir, err = cleanSubfolder(dir)
	return ref, err
}

func (f fetcher) fetchFrozen(revision string) (Tree, error) {
	revision, err := f.requiredDigest(revision)
	if err != nil {
		return Tree{}, err
	}
	if revision == "" || !f.has(revision) {
		return Tree{}, errors.New("it is a portal's copy of a folder, and this store does not have it; name the folder itself")
	}
	root := filepath.Join(f.entry(revision), filesDir)
	if err := requireSubfolder(root, f.ref.dir); err != nil {
		return Tree{}, err
	}
	return Tree{
		Root:     root,
		Dir:      cmp.Or(f.ref.dir, "."),
		Revision: revision,
		Name:     projectName(f.ref.remote.Host, f.ref.dir),
		Identity: withSubfolder(f.ref.location(), f.ref.dir),
	}, nil
}

// SaveFS copies files into the store, as Save does with a folder. name becomes part of the reference.
func (s *Store) SaveFS(ctx context.Context, name string, files fs.FS) (Saved, error) {
	return s.freeze(ctx, name, "", "", func() (folderWalk, error) { return folderWalk{files: files}, nil })
}

func (s *Store) saveFolder(ctx context.Context, ref Ref, revision string) (Saved, error) {
	return s.freeze(ctx, filepath.ToSlash(ref.path), ref.dir, revision, func() (folderWalk, error) {
		root, err := resolveFolder(ref.path)
		if err != nil {
			return folderWalk{}, err
		}
		// Kubernetes keeps a volume's files behind this link, in a folder whose name changes.
		if mounted, err := resolveFolder(filepath.Join(root, "..data")); err == nil {
			root = mounted
		}
		walk := folderWalk{files: os.DirFS(root)}
		if store, err := filepath.Abs(s.Dir); err == nil {
			if inside, err := filepath.Rel(root, realPath(store)); err == nil && filepath.IsLocal(inside) {
				top, _, _ := strings.Cut(filepath.ToSlash(inside), "/")
				if walk.private = []string{top}; inside == home.Dir("").Sources() {
					walk.private = home.Folders()
				}
			}
		}
		return walk, nil
	})
}

// freeze returns the store's copy of a folder with the digest want. If want is "", it copies the files as they are now.
func (s *Store) freeze(ctx context.Context, name, dir, want string, open func() (folderWalk, error)) (Saved, error) {
	ref := Ref{Kind: Frozen, remote: &url.URL{Scheme: string(Frozen), Host: projectName(name, "")}, dir: dir}
	f, err := s.fetcher(ref)
	if err != nil {
		return Saved{}, err
	}
	digest, err := f.requiredDigest(want)
	if err != nil {
		return Saved{}, err
	}
	if digest == "" || !f.has(digest) {
		walk, err := open()
		if err != nil {
			return Saved{}, err
		}
		if digest, err = f.storeFolder(ctx, walk); err != nil {
			return Saved{}, err
		}
		if want != "" && digest != want {
			return Saved{}, fmt.Errorf("it has been edited since the revision %s, and a folder keeps no earlier ones; take the new one", want)
		}
	}
	tree, err := f.fetchFrozen(digest)
	return Saved{Ref: ref.String(), Revision: digest, Key: entryKey(ref, digest), Tree: tree}, err
}

var errFolderChanged = errors.New("it changed while it was being copied; try again")

// storeFolder reads the files once to see whether the store has them, and again if they must be copied.
func (f fetcher) storeFolder(ctx context.Context, walk folderWalk) (string, error) {
	digest, err := walk.digest(archive.NewBudget(ctx, f.limits), nil)
	if err != nil {
		return "", err
	}
	return digest, f.addAtomically(digest, func(entry string) error {
		return archive.Unpack(ctx, filepath.Join(entry, filesDir), f.limits, false, func(u *archive.Unpacker) error {
			copied, err := walk.digest(u.Budget, u)
			if err == nil && copied != digest {
				return errFolderChanged
			}
			return err
		})
	})
}

// folderWalk visits a folder's source files, and skips what tools have generated there.
type folderWalk struct {
	files fs.FS
	// private lists the top-level entries to skip because they hold the store, and with it a server's keys and database.
	private []string
}

// digest hashes every name, link, executable bit and byte. It also writes the files through u, or only counts them if u is nil.
func (w folderWalk) digest(budget *archive.Budget, u *archive.Unpacker) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(w.files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case w.skips(name, entry) && entry.IsDir():
			return fs.SkipDir
		case w.skips(name, entry):
			return nil
		case entry.Type().IsRegular():
			return w.file(budget, u, name, hash)
		case entry.IsDir():
			_, _ = fmt.Fprintf(hash, "folder %q\n", name)
			if u != nil {
				return u.Folder(name)
			}
		default:
			target, err := fs.ReadLink(w.files, name)
			if err != nil {
				return err
			}
			_, _ = fmt.Fprintf(hash, "link %q %q\n", name, target)
			if u != nil {
				return u.Symlink(name, strings.NewReader(target))
			}
		}
		return budget.Count(0)
	})
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

func (w folderWalk) file(budget *archive.Budget, u *archive.Unpacker, name string, hash io.Writer) error {
	file, err := w.files.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(hash, "file %q %t %d\n", name, info.Mode()&0o111 != 0, info.Size())
	content := io.TeeReader(io.LimitReader(file, info.Size()), hash)
	if u != nil {
		return u.File(name, info.Mode(), info.Size(), content)
	}
	if err := budget.Count(info.Size()); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, content)
	return err
}

func (w folderWalk) skips(name string, entry fs.DirEntry) bool {
	switch base := entry.Name(); {
	case slices.Contains(w.private, name), slices.Contains([]string{".git", ".pulumi", "__pycache__"}, base):
		return true
	case entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return true // a socket, a pipe or a device
	case base == "node_modules":
		// Deeper inside a program, as in a function's code, it is content that gets deployed.
		parent := path.Dir(name)
		return w.has(parent, "package.json") && (w.hasManifest(parent) || !w.isInsideProgram(parent))
	case entry.Type().IsRegular():
		return stackFilePattern.MatchString(base)
	}
	return w.has(name, "pyvenv.cfg")
}

func (w folderWalk) has(dir, name string) bool {
	_, err := fs.Stat(w.files, path.Join(dir, name))
	return err == nil
}

func (w folderWalk) hasManifest(dir string) bool {
	return slices.ContainsFunc(program.ManifestNames, func(name string) bool { return w.has(dir, name) })
}

func (w folderWalk) isInsideProgram(dir string) bool {
	return dir != "." && (w.hasManifest(path.Dir(dir)) || w.isInsideProgram(path.Dir(dir)))
}
