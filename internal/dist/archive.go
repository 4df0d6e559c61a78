// Package dist packs built binaries for release: archives, a container image and their checksums.
package dist

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/stackyard-dev/stackyard/internal/archive"
)

// WriteArchive writes a gzipped tar that has the binary and the licence at its top.
func WriteArchive(path string, binary, licence []byte) error {
	packed, err := archive.Compress(gzip.DefaultCompression, func(w archive.Writer) error {
		return w.AddMap(fstest.MapFS{"stackyard": {Data: binary, Mode: 0o755}, "LICENSE": {Data: licence, Mode: 0o644}})
	})
	if err != nil {
		return err
	}
	return os.WriteFile(path, packed, 0o644)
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
