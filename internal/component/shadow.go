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

// largestCopied is the size above which a file is linked. Programs rewrite their bundles and settings, and not their data.
const largestCopied = 16 << 20

// shadows are where the twins run, since a program may write a placeholder to a file. Each has a copy of the project's folder and
// a folder for temporary files, at their paths under a prefix, and links to all that is around them.
// With the zero value, both run in the real folder.
type shadows struct {
	temporary string
	prefixes  [2]string
	// root, programDir and tempDir are the real ones.
	root, programDir, tempDir string

	mu sync.Mutex
	// seen is what each copy held when it was last looked at, by real path.
	seen [2]map[string]stamp
	// differing has the real paths of the files that the twins have written differently.
	differing map[string]bool
}

// make must be followed by remove, even if it fails.
func (s *shadows) make(root, programDir string) (err error) {
	s.root, s.programDir, s.differing = root, programDir, map[string]bool{}
	// A program is told its real path.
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

func (s *shadows) fill(prefix string) error {
	if err := errors.Join(os.MkdirAll(prefix+s.root, 0o700), os.MkdirAll(prefix+s.tempDir, 0o700)); err != nil {
		return err
	}
	for _, dir := range []string{s.root, s.tempDir} {
		// What is in the project is copied.
		for ; dir != filepath.Dir(dir) && !isBelow(filepath.Dir(dir), s.root); dir = filepath.Dir(dir) {
			siblings, _ := os.ReadDir(filepath.Dir(dir))
			for _, sibling := range siblings {
				// The folder on the way down is already there.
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

// isCompilerCache finds ts-node's, which is on the way to a project under the temporary folder.
// A twin could not write through a link to it, and ts-node fails for that.
func (s *shadows) isCompilerCache(path string) bool {
	return filepath.Dir(path) == s.tempDir && strings.HasPrefix(filepath.Base(path), "ts-node-")
}

func (s *shadows) copy(prefix, path string, entry fs.DirEntry) error {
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

// isBelow is true of dir itself too.
func isBelow(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// isInstalled reports whether a folder is large, and not the program's to write.
func isInstalled(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "pyvenv.cfg"))
	return err == nil || slices.Contains([]string{"node_modules", ".git", "vendor"}, filepath.Base(dir))
}

func (s *shadows) remove() { _ = os.RemoveAll(s.temporary) }

func (s *shadows) realText(text string) string {
	if s.temporary == "" {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, s.prefixes[0], ""), s.prefixes[1], "")
}

// editValues is edit for all the values in a request.
func editValues(message proto.Message, change func(*structpb.Value, bool) *structpb.Value) {
	message.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.Message() != nil && field.Cardinality() != protoreflect.Repeated {
			if fields, ok := value.Message().Interface().(*structpb.Struct); ok {
				edit(fields, change)
			}
		}
		return true
	})
}

// makeReal gives a request the paths that it would have from the real folder.
func (s *shadows) makeReal(request proto.Message) {
	editValues(request, func(value *structpb.Value, _ bool) *structpb.Value {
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
