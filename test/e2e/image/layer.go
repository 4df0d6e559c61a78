package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// Everything in homeDir belongs to the user that a restricted pod runs as.
const (
	homeDir = "/home/runner"
	homeUID = 1000
)

var libraryPattern = regexp.MustCompile(`(/\S+) \(0x`)

// layer gathers files into a tar archive. It keeps its first error, which finish gives.
type layer struct {
	content bytes.Buffer
	writer  *tar.Writer
	written map[string]bool
	env     map[string]string
	// modTime, if set, stands in for the times of files added from then on.
	modTime time.Time
	err     error
}

func newLayer(env map[string]string) *layer {
	l := &layer{written: map[string]bool{"/": true}, env: env}
	l.writer = tar.NewWriter(&l.content)
	return l
}

func (l *layer) check(err error) bool {
	l.err = cmp.Or(l.err, err)
	return l.err == nil
}

func (l *layer) finish() ([]byte, error) {
	l.check(l.writer.Close())
	return l.content.Bytes(), l.err
}

func (l *layer) setenv(namesAndValues ...string) {
	for i := 0; i < len(namesAndValues); i += 2 {
		l.env[namesAndValues[i]] = namesAndValues[i+1]
	}
}

func (l *layer) add(name string, header tar.Header, content []byte) {
	if l.written[name] || l.err != nil {
		return
	}
	l.written[name] = true
	l.folder(filepath.Dir(name), 0o755)
	header.Name, header.Size = name[1:], int64(len(content))
	if strings.HasPrefix(name+"/", homeDir+"/") {
		header.Uid, header.Gid = homeUID, homeUID
	}
	if l.check(l.writer.WriteHeader(&header)) {
		_, err := l.writer.Write(content)
		l.check(err)
	}
}

func (l *layer) folder(name string, mode int64) {
	l.add(name, tar.Header{Typeflag: tar.TypeDir, Mode: mode}, nil)
}

func (l *layer) link(name, target string) {
	l.add(name, tar.Header{Typeflag: tar.TypeSymlink, Linkname: target}, nil)
}

func (l *layer) text(name, content string) {
	l.add(name, tar.Header{Typeflag: tar.TypeReg, Mode: 0o644}, []byte(content))
}

// file copies a file, through any links. It keeps its time, by which Python trusts its compiled files.
func (l *layer) file(from, to string) {
	info, err := os.Stat(from)
	if l.written[to] || !l.check(err) {
		return
	}
	content, err := os.ReadFile(from)
	l.check(err)
	modTime := cmp.Or(l.modTime, info.ModTime()).Truncate(time.Second)
	l.add(to, tar.Header{Typeflag: tar.TypeReg, Mode: int64(info.Mode().Perm() | 0o644), ModTime: modTime}, content)
}

// tree copies a folder, but for the files and folders whose names match a pattern.
func (l *layer) tree(from, to string, except ...string) {
	l.check(fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", from, err)
		}
		for _, pattern := range except {
			if matched, _ := filepath.Match(pattern, entry.Name()); matched && entry.IsDir() {
				return fs.SkipDir
			} else if matched {
				return nil
			}
		}
		switch info, err := os.Stat(filepath.Join(from, name)); {
		case err != nil || entry.IsDir(): // a dangling link is of no use
		case info.IsDir():
			l.tree(filepath.Join(from, name), filepath.Join(to, name), except...)
		default:
			l.file(filepath.Join(from, name), filepath.Join(to, name))
		}
		return l.err
	}))
}

// program copies an executable and its libraries.
func (l *layer) program(from, to string) {
	l.file(from, to)
	l.libraries(from)
}

// libraries copies the shared libraries that the files load, and gives their paths.
func (l *layer) libraries(files ...string) (paths []string) {
	listing, _ := exec.Command(l.find("ldd"), files...).Output() // it fails for a static executable
	for _, match := range libraryPattern.FindAllStringSubmatch(string(listing), -1) {
		paths = append(paths, filepath.Clean(match[1]))
		l.file(match[1], filepath.Clean(match[1]))
	}
	return paths
}

// find gives the real path of a tool.
func (l *layer) find(tool string) string {
	path, err := exec.LookPath(tool)
	if l.check(err) {
		path, err = filepath.EvalSymlinks(path)
		l.check(err)
	}
	return path
}

// ask gives the lines that a command prints, and at least count of them.
func (l *layer) ask(count int, command ...string) []string {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		l.check(fmt.Errorf("%s: %w", strings.Join(command, " "), err))
	}
	lines := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	return append(lines, make([]string, max(0, count-len(lines)))...)
}
