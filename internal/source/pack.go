package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// PackFolder makes a tar.gz archive with no times or owners, so that equal folders give equal bytes.
// mode gives the permissions to record for each entry.
func PackFolder(ctx context.Context, dir string, mode func(fs.FileMode) fs.FileMode) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	err := filepath.WalkDir(dir, func(file string, found fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil || file == dir {
			return err
		}
		return packFile(archive, file, filepath.ToSlash(file[len(dir)+1:]), found, mode)
	})
	err = errors.Join(err, archive.Close(), compressor.Close())
	return packed.Bytes(), err
}

func packFile(archive *tar.Writer, file, name string, found fs.DirEntry, mode func(fs.FileMode) fs.FileMode) error {
	info, err := found.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(mode(info.Mode()))}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(file); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, content)
	return err
}
