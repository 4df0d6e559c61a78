package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"
)

// Writer writes a reproducible tar: it records no times or owners, so equal files give equal bytes.
type Writer struct{ tar *tar.Writer }

// Write has fill write a tar to out.
func Write(out io.Writer, fill func(Writer) error) error {
	writer := Writer{tar.NewWriter(out)}
	return errors.Join(fill(writer), writer.tar.Close())
}

// Compress is Write for a tar.gz in memory. The level is one of gzip's.
func Compress(level int, fill func(Writer) error) ([]byte, error) {
	var packed bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&packed, level)
	if err != nil {
		return nil, err
	}
	err = errors.Join(Write(compressor, fill), compressor.Close())
	return packed.Bytes(), err
}

// PackFolder makes a tar.gz of a folder, as AddFolder writes it.
func PackFolder(ctx context.Context, dir string, permissions func(fs.FileMode) fs.FileMode) ([]byte, error) {
	return Compress(gzip.DefaultCompression, func(w Writer) error { return w.AddFolder(ctx, dir, permissions) })
}

// Add writes a file, a folder or a symbolic link, as mode says. A link's content is its target.
func (w Writer) Add(name string, mode fs.FileMode, size int64, content io.Reader) error {
	header := &tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: int64(mode.Perm())}
	if mode&fs.ModeSticky != 0 {
		header.Mode |= 0o1000
	}
	switch {
	case mode.IsDir():
		header.Typeflag = tar.TypeDir
		return w.tar.WriteHeader(header)
	case mode&fs.ModeSymlink != 0:
		target, err := io.ReadAll(content)
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
		return errors.Join(err, w.tar.WriteHeader(header))
	}
	header.Size = size
	if err := w.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(w.tar, content)
	return err
}

// AddMap writes files in the order of their names. A folder must be listed to be written.
func (w Writer) AddMap(files fstest.MapFS) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		if err := w.Add(name, file.Mode, int64(len(file.Data)), bytes.NewReader(file.Data)); err != nil {
			return err
		}
	}
	return nil
}

// AddFolder writes all that is in dir. permissions gives those to record for each entry.
func (w Writer) AddFolder(ctx context.Context, dir string, permissions func(fs.FileMode) fs.FileMode) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil || path == dir {
			return err
		}
		return w.addFromDisk(filepath.ToSlash(path[len(dir)+1:]), path, entry, permissions)
	})
}

func (w Writer) addFromDisk(name, path string, entry fs.DirEntry, permissions func(fs.FileMode) fs.FileMode) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	mode := entry.Type() | permissions(info.Mode())
	switch entry.Type() {
	case fs.ModeDir:
		return w.Add(name, mode, 0, nil)
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		return errors.Join(err, w.Add(name, mode, 0, strings.NewReader(target)))
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return w.Add(name, mode, info.Size(), file)
}
