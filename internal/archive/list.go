package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"io"
	"path"
	"path/filepath"
	"strings"
)

// List gives the clean paths of an archive's files and links, without unpacking it.
func List(ctx context.Context, content []byte, limits Limits) ([]string, error) {
	var names []string
	budget := NewBudget(ctx, limits)
	note := func(name string, isFolder bool, size int64) error {
		clean := path.Clean(name)
		if !filepath.IsLocal(filepath.FromSlash(clean)) {
			return errEntryLeaves(name)
		}
		if len(name) > maxPathBytes {
			return errLongName(name)
		}
		if !isFolder && !isJunk(name) {
			names = append(names, clean)
		}
		// Names count too, since they are held in memory.
		return budget.Count(max(size, int64(len(name))*listedNameWeight))
	}
	err := readArchive(ctx, bytes.NewReader(content), int64(len(content)), limits,
		func(header *tar.Header, _ io.Reader) error {
			if header.Typeflag == tar.TypeXGlobalHeader {
				return budget.Count(0)
			}
			return note(header.Name, header.Typeflag == tar.TypeDir, header.Size)
		},
		func(entry *zip.File) error {
			name := zipName(entry)
			return note(name, entry.Mode().IsDir() || strings.HasSuffix(name, "/"), zipSize(entry))
		})
	return names, err
}

// listedNameWeight keeps the names of one archive to a sixteenth of the limit on its size.
const listedNameWeight = 16
