package component

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// stamp changes when a file is written. A folder's stamp has only its mode.
type stamp struct {
	mode           fs.FileMode
	size, modified int64
}

func (s *twinFolders) stamps(twin int) map[string]stamp {
	found := map[string]stamp{}
	_ = filepath.WalkDir(s.prefixes[twin], func(path string, entry fs.DirEntry, failure error) error {
		if failure != nil {
			return nil
		}
		switch info, err := entry.Info(); {
		// Python's bytecode holds the path of its copy.
		case entry.IsDir() && entry.Name() == "__pycache__":
			return fs.SkipDir
		case err != nil:
		case entry.IsDir():
			found[s.realText(path)] = stamp{mode: info.Mode()}
		default:
			found[s.realText(path)] = stamp{info.Mode(), info.Size(), info.ModTime().UnixNano()}
		}
		return nil
	})
	return found
}

// written is what a twin has at a path: a file, a folder, a link, or nothing.
type written struct {
	exists  bool
	mode    fs.FileMode
	content string
}

func (s *twinFolders) read(twin int, path string) (written, error) {
	seen, exists := s.seen[twin][path]
	if seen.mode.Type() == fs.ModeSymlink {
		target, err := os.Readlink(s.prefixes[twin] + path)
		return written{exists, seen.mode, s.realText(target)}, err
	} else if exists && seen.mode.IsRegular() {
		content, err := os.ReadFile(s.prefixes[twin] + path)
		return written{exists, seen.mode, string(content)}, err
	}
	return written{exists: exists, mode: seen.mode}, nil
}

func (w written) putAt(path string) error {
	there, err := os.Lstat(path)
	if err == nil && (!w.exists || there.Mode().Type() != w.mode.Type() || w.mode.Type() == fs.ModeSymlink) {
		// A folder that still holds something stays, such as one whose packages the copies only linked to.
		_ = os.Remove(path)
	}
	if !w.exists {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	switch w.mode.Type() {
	case fs.ModeDir:
		return errors.Join(os.MkdirAll(path, w.mode), os.Chmod(path, w.mode))
	case fs.ModeSymlink:
		return os.Symlink(w.content, path)
	case 0:
		return errors.Join(os.WriteFile(path, []byte(w.content), w.mode), os.Chmod(path, w.mode))
	}
	return nil
}

// copyBack writes to the real folder the files that both twins have written alike, since the engine and the providers
// read them there.
func (s *twinFolders) copyBack() error {
	if s.temporary == "" {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := map[string]bool{}
	for twin, before := range s.seen {
		s.seen[twin] = s.stamps(twin)
		for path := range lo.Assign(before, s.seen[twin]) {
			if before[path] != s.seen[twin][path] {
				changed[path] = true
			}
		}
	}
	paths := lo.Keys(changed)
	slices.Sort(paths)
	// Go backwards, so that a folder's files are removed before the folder.
	for _, path := range slices.Backward(paths) {
		first, firstErr := s.read(0, path)
		second, secondErr := s.read(1, path)
		if first != second || firstErr != nil || secondErr != nil {
			s.differing[path] = true
			continue
		}
		delete(s.differing, path)
		if err := first.putAt(path); err != nil {
			return fmt.Errorf("a file that it wrote could not be put in its folder: %w", err)
		}
	}
	return nil
}

// differs reports whether text names a file that the twins have written differently, or a folder with one.
func (s *twinFolders) differs(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text == "" || len(s.differing) == 0 {
		return false
	}
	path := filepath.Clean(text)
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.programDir, path)
	}
	// A folder above the project, such as /, is not meant as content, though it holds the differing files.
	if path != s.root && (isBelow(s.root, path) || isBelow(s.tempDir, path)) {
		return false
	}
	// The path may lead through a link.
	linked, _ := filepath.EvalSymlinks(s.prefixes[0] + path)
	return lo.SomeBy(lo.Keys(s.differing), func(file string) bool { return isBelow(file, path) || isBelow(file, s.realText(linked)) })
}

// hideDifferingFiles makes unknown each asset or path whose content differs between the twins. A function really runs
// in a preview, so its argument is unknown if any word of it is such a path, as in a command.
func (s *twinFolders) hideDifferingFiles(request proto.Message) {
	_, isInvoke := request.(*pulumirpc.ResourceInvokeRequest)
	rewriteMessage(request, func(value *structpb.Value, _ bool) *structpb.Value {
		paths := []string{value.GetStringValue()}
		if isInvoke {
			paths = append(paths, shellWord.FindAllString(value.GetStringValue(), -1)...)
		}
		eachAsset(value, func(fields map[string]*structpb.Value) { paths = append(paths, fields["path"].GetStringValue()) })
		return lo.Ternary(slices.ContainsFunc(paths, s.differs), unknown(), value)
	})
}
