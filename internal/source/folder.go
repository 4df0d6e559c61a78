package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// A file past these limits is hashed by its size and modification time, not its content, which keeps a large project quick.
const (
	maxHashedFileBytes = 8 << 20
	maxHashedBytes     = 64 << 20
	maxHashedFiles     = 10_000
)

var stackFilePattern = regexp.MustCompile(`^Pulumi\..+\.(yaml|yml|json)$`)

// resolveFolder gives the real path of a folder.
func resolveFolder(dir string) (string, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", errors.New("there is no such folder; check the path, or start a remote source with its scheme, such as https://")
	case err == nil && !isDir(resolved):
		return "", errors.New("it is a file; name the program's folder, or a .zip, .tar.gz, .tgz or .tar archive")
	}
	return resolved, err
}

func readFolder(ctx context.Context, dir string) (Tree, error) {
	resolved, err := resolveFolder(dir)
	if err != nil {
		return Tree{}, err
	}
	revision, err := digestFolder(ctx, resolved)
	if err != nil {
		return Tree{}, err
	}
	return Tree{
		Root:     dir,
		Dir:      ".",
		Revision: revision,
		Name:     projectName(filepath.ToSlash(dir), ""),
		Identity: folderIdentity(resolved),
	}, nil
}

// digestFolder hashes the names and content of a program's files, leaving out what running it adds.
func digestFolder(ctx context.Context, root string) (string, error) {
	hash := sha256.New()
	budget := hashBudget{bytes: maxHashedBytes, files: maxHashedFiles}
	err := filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case file == root:
			return err
		case isByproduct(file, entry) && entry.IsDir():
			return filepath.SkipDir
		case entry.IsDir() || isByproduct(file, entry):
			return nil // an unreadable folder counts as empty
		}
		if summary := budget.summarize(file, entry); summary != "" {
			_, _ = fmt.Fprintf(hash, "%s\x00%s\x00", filepath.ToSlash(file[len(root):]), summary)
		}
		return nil
	})
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

func isByproduct(file string, entry fs.DirEntry) bool {
	switch name := entry.Name(); {
	case name == ".git" || name == ".pulumi" || name == "node_modules" || name == "__pycache__":
		return true
	case !entry.Type().IsRegular():
		_, err := os.Stat(filepath.Join(file, "pyvenv.cfg")) // a virtual environment, whatever its name
		return err == nil || (!entry.IsDir() && stackFilePattern.MatchString(name))
	default:
		return stackFilePattern.MatchString(name)
	}
}

// hashBudget is how much more may be read.
type hashBudget struct {
	bytes int64
	files int
}

// summarize gives text that changes when the file does, or "" for a socket, pipe or device.
func (b *hashBudget) summarize(file string, entry fs.DirEntry) string {
	if target, err := os.Readlink(file); err == nil {
		return "link " + target
	}
	info, err := entry.Info()
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	executable := info.Mode()&0o100 != 0
	if b.files > 0 && info.Size() <= min(b.bytes, maxHashedFileBytes) {
		b.files--
		b.bytes -= info.Size()
		if sum, err := hashFile(file); err == nil {
			return fmt.Sprintf("file %t %x", executable, sum)
		}
	}
	return fmt.Sprintf("unread %t %d %d", executable, info.Size(), info.ModTime().UnixNano())
}

func hashFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}
