package component

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/archive"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/asset"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
)

// largestCopied is the size above which a file is linked. Programs rewrite their bundles and settings, and not their data.
const largestCopied = 16 << 20

// shadow is where the second twin runs, since a program may write files and read them back. It has a copy of the project's folder,
// at the same path under a prefix, and links to all that is around it. The zero shadow is the real folder.
type shadow struct {
	prefix string
	// programDir is the real one.
	programDir string
}

// newShadow must be followed by remove, even if it fails.
func newShadow(root, programDir string) (s shadow, err error) {
	temporary, err := os.MkdirTemp("", "stackyard-preview-")
	if s = (shadow{temporary, programDir}); err != nil {
		return s, err
	}
	// A program is told its real path.
	if s.prefix, err = filepath.EvalSymlinks(temporary); err != nil {
		return s, err
	}
	if err := os.MkdirAll(s.prefix+root, 0o700); err != nil {
		return s, err
	}
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		siblings, _ := os.ReadDir(filepath.Dir(dir))
		for _, sibling := range siblings {
			// The folder on the way down is already there.
			path := filepath.Join(filepath.Dir(dir), sibling.Name())
			_ = os.Symlink(path, s.prefix+path)
		}
	}
	return s, filepath.WalkDir(root+string(filepath.Separator), s.copy)
}

func (s shadow) copy(path string, entry fs.DirEntry, failure error) error {
	if failure != nil {
		return nil
	}
	info, err := entry.Info()
	switch {
	case err != nil:
		return nil
	// The temporary folder may be inside the project.
	case strings.HasPrefix(path, s.prefix):
		return fs.SkipDir
	case entry.IsDir() && isInstalled(path) && !strings.HasSuffix(path, string(filepath.Separator)):
		return cmp.Or(os.Symlink(path, s.prefix+path), fs.SkipDir)
	case entry.IsDir():
		return os.MkdirAll(s.prefix+path, 0o700)
	case entry.Type().IsRegular() && info.Size() <= largestCopied:
		if content, err := os.ReadFile(path); err == nil {
			return os.WriteFile(s.prefix+path, content, info.Mode().Perm())
		}
	}
	return os.Symlink(path, s.prefix+path)
}

// isInstalled reports whether a folder is large, and not the program's to write.
func isInstalled(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "pyvenv.cfg"))
	return err == nil || slices.Contains([]string{"node_modules", ".git", "vendor"}, filepath.Base(dir))
}

func (s shadow) remove() { _ = os.RemoveAll(s.prefix) }

func (s shadow) realText(text string) string {
	if s.prefix == "" {
		return text
	}
	return strings.ReplaceAll(text, s.prefix, "")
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
func (s shadow) makeReal(request proto.Message) {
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

// hideDifferingFiles makes unknown each asset whose file the two twins have written differently.
func (s shadow) hideDifferingFiles(request proto.Message) {
	editValues(request, func(value *structpb.Value, _ bool) *structpb.Value {
		differs := false
		eachAsset(value, func(fields map[string]*structpb.Value) {
			if path := fields["path"].GetStringValue(); path != "" && s.prefix != "" {
				if !filepath.IsAbs(path) {
					path = filepath.Join(s.programDir, path)
				}
				kind := fields[sig.Key].GetStringValue()
				// A file that the shadow lacks is outside it, and so the same for both.
				own := digestOf(kind, s.prefix+path)
				differs = differs || (own != "" && own != digestOf(kind, path))
			}
		})
		if differs {
			return unknown()
		}
		return value
	})
}

func digestOf(kind, path string) string {
	if path, err := filepath.EvalSymlinks(path); err != nil {
		return ""
	} else if file, err := asset.FromPath(path); kind == sig.AssetSig && err == nil {
		return file.Hash
	} else if files, err := archive.FromPath(path); err == nil {
		return files.Hash
	}
	return ""
}
