// Package dist packs built binaries for release: archives, a container image and their checksums.
package dist

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing/fstest"
)

// WriteArchive writes a gzipped tar that has the binary and the licence at its top.
func WriteArchive(path string, binary, licence []byte) error {
	return writeFile(path, func(out io.Writer) error {
		zipped := gzip.NewWriter(out)
		files := fstest.MapFS{"stackyard": {Data: binary, Mode: 0o755}, "LICENSE": {Data: licence, Mode: 0o644}}
		return errors.Join(writeTar(zipped, files), zipped.Close())
	})
}

// WriteChecksums lists files that lie beside path, as `sha256sum --check` reads them.
func WriteChecksums(path string, files []string) error {
	var list []byte
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(content), filepath.Base(file))
	}
	return os.WriteFile(path, list, 0o644)
}

func writeTar(out io.Writer, files fs.FS) error {
	archive := tar.NewWriter(out)
	return errors.Join(archive.AddFS(files), archive.Close())
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
