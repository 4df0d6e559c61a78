package archive

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

var fuzzLimits = Limits{MaxBytes: 16 << 10, MaxEntries: 24}

// FuzzUnpack feeds the unpacker whole archives.
func FuzzUnpack(f *testing.F) {
	for _, content := range []sourcetest.Files{project, {"a/b": sourcetest.Symlink("../../out")}, {"../out": "x"}} {
		f.Add(sourcetest.Zip(f, content))
		f.Add(sourcetest.Tar(f, content))
		f.Add(sourcetest.TarGz(f, content))
	}
	f.Fuzz(requireConfined)
}

// FuzzUnpackEntries gets past tar's checksums, which few changed bytes do. Each line is a type, a name and any target.
func FuzzUnpackEntries(f *testing.F) {
	f.Add("5 a\n0 a/b text\n2 c a/b\n1 d a/b")
	f.Add("2 a .\n2 b a/..\n0 b/out text")
	f.Add("2 top/a ../top\n2 top/b a/a/..\n1 top/c top/b")
	f.Fuzz(func(t *testing.T, script string) {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for line := range strings.Lines(script) {
			fields := append(strings.Fields(line), "0", "name", "target")
			header := &tar.Header{Typeflag: fields[0][0], Name: fields[1], Linkname: fields[2], Mode: 0o7777}
			if header.Typeflag == tar.TypeReg {
				header.Size = int64(len(line))
			}
			if writer.WriteHeader(header) == nil {
				_, _ = writer.Write([]byte(line)[:header.Size])
			}
		}
		if writer.Close() == nil {
			requireConfined(t, archive.Bytes())
		}
	})
}

// requireConfined checks that, refused or not, an archive writes only plain files within its folder and its limits.
// The links of one that is accepted lead nowhere else.
func requireConfined(t *testing.T, archive []byte) {
	outside, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	root := filepath.Join(outside, "files")
	refusal := Unpack(t.Context(), root, fuzzLimits, true, func(u *Unpacker) error {
		return u.Archive(bytes.NewReader(archive), int64(len(archive)))
	})
	beside, err := os.ReadDir(outside)
	require.NoError(t, err)
	require.Len(t, beside, 1)

	top, entries, size := filepath.Join(root, WrappingFolder(root)), 0, int64(0)
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		// A path can be too long, or not UTF-8, which only this walk minds.
		if err != nil || name == "." {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return nil
		}
		entries++
		require.Zero(t, info.Mode()&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink), "the mode of %q", name)
		if info.Mode().IsRegular() {
			size += info.Size()
		}
		if reached, err := filepath.EvalSymlinks(filepath.Join(root, name)); err == nil && refusal == nil {
			require.True(t, reached == top || strings.HasPrefix(reached, top+"/"), "%q leads to %q", name, reached)
		}
		return nil
	}))
	require.LessOrEqual(t, entries, fuzzLimits.MaxEntries)
	require.LessOrEqual(t, size, fuzzLimits.MaxBytes)
}
