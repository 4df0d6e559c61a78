package component

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
)

// largestCopied is the size above which a file is linked rather than copied. Programs rewrite bundles and settings, but
// not large data.
const largestCopied = 16 << 20

// twinFolders are where the twins run, since a program may write a placeholder to a file. Under its own prefix, each
// twin has a copy of the project's folder, a folder for temporary files, and links to everything around those. With the
// zero value, both twins run in the real folder.
type twinFolders struct {
	temporary string
	prefixes  [2]string
	// root, programDir and tempDir are the real paths.
	root, programDir, tempDir string

	mu sync.Mutex
	// seen is what each copy held at the last scan, by real path.
	seen [2]map[string]stamp
	// differing has the real paths of the files that the twins have written differently.
	differing map[string]bool
}

// make creates the copies. Call remove afterwards, even if make fails.
func (s *twinFolders) make(root, programDir string) (err error) {
	s.root, s.programDir, s.differing = root, programDir, map[string]bool{}
	// Resolve links, since a program sees its paths without them.
	if s.tempDir, err = filepath.EvalSymlinks(os.TempDir()); err != nil {
		return err
	}
	if s.temporary, err = os.MkdirTemp(s.tempDir, "stackyard-preview-"); err != nil {
		return err
	}
	s.prefixes = [2]string{filepath.Join(s.temporary, "a"), filepath.Join(s.temporary, "b")}
	for twin, prefix := range s.prefixes {
		if err := s.fill(prefix); err != nil {
			return err
		}
		s.seen[twin] = s.stamps(twin)
	}
	return nil
}

func (s *twinFolders) fill(prefix string) error {
	if err := errors.Join(os.MkdirAll(prefix+s.root, 0o700), os.MkdirAll(prefix+s.tempDir, 0o700)); err != nil {
		return err
	}
	for _, dir := range []string{s.root, s.tempDir} {
		// Link the siblings of each folder on the way up, except inside the project, which is copied.
		for ; dir != filepath.Dir(dir) && !isBelow(filepath.Dir(dir), s.root); dir = filepath.Dir(dir) {
			siblings, _ := os.ReadDir(filepath.Dir(dir))
			for _, sibling := range siblings {
				// The link fails harmlessly for dir itself, which already exists.
				if path := filepath.Join(filepath.Dir(dir), sibling.Name()); !s.isCompilerCache(path) {
					_ = os.Symlink(path, prefix+path)
				}
			}
		}
	}
	return filepath.WalkDir(s.root+string(filepath.Separator), func(path string, entry fs.DirEntry, failure error) error {
		if failure != nil {
			return nil
		}
		return s.copy(prefix, path, entry)
	})
}

// isCompilerCache matches ts-node's cache in the temporary folder, which must not be linked: a twin could not write
// through the link, and ts-node would fail.
func (s *twinFolders) isCompilerCache(path string) bool {
	return filepath.Dir(path) == s.tempDir && strings.HasPrefix(filepath.Base(path), "ts-node-")
}

func (s *twinFolders) copy(prefix, path string, entry fs.DirEntry) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		return nil
	// The temporary folder may be inside the project.
	case path == s.temporary:
		return fs.SkipDir
	case entry.IsDir() && isInstalled(path) && !strings.HasSuffix(path, string(filepath.Separator)):
		return cmp.Or(os.Symlink(path, prefix+path), fs.SkipDir)
	case entry.IsDir():
		return os.MkdirAll(prefix+path, 0o700)
	// A link to another of the project's files must lead to the copy.
	case entry.Type() == fs.ModeSymlink:
		if target, err := filepath.EvalSymlinks(path); err == nil && isBelow(target, s.root) {
			return os.Symlink(prefix+target, prefix+path)
		}
	case entry.Type().IsRegular() && info.Size() <= largestCopied:
		if content, err := os.ReadFile(path); err == nil {
			return os.WriteFile(prefix+path, content, info.Mode().Perm())
		}
	}
	return os.Symlink(path, prefix+path)
}

// isBelow reports whether path is dir or is inside it.
func isBelow(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// isInstalled reports whether a folder holds dependencies or git's data, which are large and which the program does not
// write.
func isInstalled(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "pyvenv.cfg"))
	return err == nil || slices.Contains([]string{"node_modules", ".git", "vendor"}, filepath.Base(dir))
}

func (s *twinFolders) remove() { _ = os.RemoveAll(s.temporary) }

func (s *twinFolders) realText(text string) string {
	if s.temporary == "" {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, s.prefixes[0], ""), s.prefixes[1], "")
}

// rewriteMessage is rewriteValues for all the values in a request.
func rewriteMessage(message proto.Message, change func(*structpb.Value, bool) *structpb.Value) {
	message.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.Message() != nil && field.Cardinality() != protoreflect.Repeated {
			if fields, ok := value.Message().Interface().(*structpb.Struct); ok {
				rewriteValues(fields, change)
			}
		}
		return true
	})
}

// useRealPaths replaces the paths of a twin's copy in a request by those of the real folder.
func (s *twinFolders) useRealPaths(request proto.Message) {
	rewriteMessage(request, func(value *structpb.Value, _ bool) *structpb.Value {
		eachAsset(value, func(fields map[string]*structpb.Value) {
			for name, field := range fields {
				if text := field.GetStringValue(); text != "" {
					fields[name] = structpb.NewStringValue(s.realText(text))
				}
			}
		})
		if text := value.GetStringValue(); text != "" {
			return structpb.NewStringValue(s.realText(text))
		}
		return value
	})
}
