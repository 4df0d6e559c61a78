package program

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const nodeModules = "node_modules"

// sourceTree walks the files that a program is made of, never through a link.
type sourceTree struct {
	root, program, main string
	ownOnly             bool     // visit only the program's own entries
	excluded            []string // paths to leave out
}

type sourceEntry struct {
	path string
	info fs.FileInfo
	// own says that the entry is in the program's folder and is no part of a
	// sub-program or a vendored package, so placeholders in it are the program's.
	own bool
}

// walk visits each folder before its content, and stops at the first error.
func (t sourceTree) walk(do func(sourceEntry) error) error {
	return t.walkFolder(t.root, t.root == t.program, do)
}

func (t sourceTree) walkFolder(dir string, own bool, do func(sourceEntry) error) error {
	children, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		if t.skips(path, child) {
			continue
		}
		info, err := child.Info()
		if err != nil {
			return err
		}
		if err := do(sourceEntry{path: path, info: info, own: own}); err != nil {
			return err
		}
		if !child.IsDir() {
			continue
		}
		ownContent := path == t.program ||
			own && child.Name() != nodeModules && (path == t.main || findManifest(path) == "")
		if ownContent || !t.ownOnly {
			if err := t.walkFolder(path, ownContent, do); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t sourceTree) skips(path string, entry fs.DirEntry) bool {
	switch name := entry.Name(); {
	case within(path, t.program):
		return false
	case name == ".git", name == ".pulumi.template.yaml", slices.Contains(t.excluded, path):
		return true
	case entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return true // a socket, a pipe or a device
	case name == nodeModules:
		// Elsewhere, as in a function's code, it is content that gets deployed.
		parent := filepath.Dir(path)
		installsHere := within(parent, t.program) || within(parent, t.main) || findManifest(parent) != ""
		return installsHere && isFile(filepath.Join(parent, "package.json"))
	case name == "__pycache__":
		files, err := os.ReadDir(path)
		return err == nil && !slices.ContainsFunc(files, func(file fs.DirEntry) bool {
			return !strings.HasSuffix(file.Name(), ".pyc")
		})
	}
	return !entry.Type().IsRegular() && isFile(filepath.Join(path, "pyvenv.cfg"))
}

// binaryProbeBytes is how far Pulumi, like git, looks for a NUL.
const binaryProbeBytes = 8000

// readUnlessBinary returns a text file's content, and "" for a binary file.
func readUnlessBinary(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	reader := bufio.NewReaderSize(file, binaryProbeBytes)
	start, err := reader.Peek(binaryProbeBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if bytes.IndexByte(start, 0) >= 0 {
		return "", nil
	}
	text, err := io.ReadAll(reader)
	return string(text), err
}
