// Package sourcetest makes real sources for tests: git repositories, archives and OCI artifacts,
// and servers for them on loopback. Everything is removed or stopped when the test ends.
package sourcetest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Files maps slash-separated paths to content. Content that starts with "#!" is executable, and
// content from [Symlink] is a symbolic link.
type Files = map[string]string

const symlinkMark = "\x00symlink\x00"

// Symlink is the content that makes an entry of [Files] a symbolic link to target.
func Symlink(target string) string { return symlinkMark + target }

func decode(content string) (fs.FileMode, string) {
	if target, ok := strings.CutPrefix(content, symlinkMark); ok {
		return fs.ModeSymlink | 0o777, target
	}
	if strings.HasPrefix(content, "#!") {
		return 0o755, content
	}
	return 0o644, content
}

// WriteFiles writes files beneath dir, replacing those that exist, and gives dir.
func WriteFiles(t testing.TB, dir string, files Files) string {
	t.Helper()
	for name, content := range files {
		file := filepath.Join(dir, filepath.FromSlash(name))
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
		require.NoError(t, os.RemoveAll(file))
		if mode, text := decode(content); mode.IsRegular() {
			require.NoError(t, os.WriteFile(file, []byte(text), mode))
		} else {
			require.NoError(t, os.Symlink(text, file))
		}
	}
	return dir
}

// WriteArchive writes files to path, in the format of its extension (.zip, .tar, .tar.gz or .tgz),
// and gives the archive's digest.
func WriteArchive(t testing.TB, path string, files Files) string {
	t.Helper()
	encode, ok := map[string]func(testing.TB, Files) []byte{".zip": Zip, ".tar": Tar, ".gz": TarGz, ".tgz": TarGz}[filepath.Ext(path)]
	require.True(t, ok, "%s has no archive extension", path)
	content := encode(t, files)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, content, 0o644))
	return Digest(content)
}

// Digest is "sha256:<hex>" of content.
func Digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// Zip encodes files as a zip archive.
func Zip(t testing.TB, files Files) []byte {
	t.Helper()
	var buffer bytes.Buffer
	writer := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		mode, text := decode(files[name])
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		header.SetMode(mode)
		entry, err := writer.CreateHeader(header)
		require.NoError(t, err)
		_, err = io.WriteString(entry, text)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return buffer.Bytes()
}

// Tar encodes files as a tar archive.
func Tar(t testing.TB, files Files) []byte {
	t.Helper()
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		mode, text := decode(files[name])
		header := &tar.Header{Name: name, Mode: int64(mode.Perm()), Size: int64(len(text))}
		if !mode.IsRegular() {
			header.Typeflag, header.Linkname, header.Size, text = tar.TypeSymlink, text, 0, ""
		}
		require.NoError(t, writer.WriteHeader(header))
		_, err := io.WriteString(writer, text)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return buffer.Bytes()
}

// TarGz encodes files as a gzipped tar archive.
func TarGz(t testing.TB, files Files) []byte {
	t.Helper()
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, err := writer.Write(Tar(t, files))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return buffer.Bytes()
}
