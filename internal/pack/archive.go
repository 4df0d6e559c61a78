package pack

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"time"
)

// compress writes a tar.gz that says nothing of when, where or by whom it was made.
func compress(entries []entry) ([]byte, error) {
	var buffer bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&buffer, gzip.BestCompression)
	if err != nil {
		return nil, err
	}
	writer := tar.NewWriter(zipper)
	for _, file := range entries {
		header := &tar.Header{Name: file.path, Mode: 0o755, Size: int64(len(file.content)), ModTime: time.Unix(0, 0)}
		switch file.kind {
		case plainFile:
			header.Typeflag, header.Mode = tar.TypeReg, 0o644
		case executable:
			header.Typeflag = tar.TypeReg
		case symlink:
			header.Typeflag, header.Linkname = tar.TypeSymlink, file.target
		case emptyFolder:
			header.Typeflag, header.Name = tar.TypeDir, file.path+"/"
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.content); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(writer.Close(), zipper.Close()); err != nil {
		return nil, err
	}
	return buffer.Bytes(), nil
}
