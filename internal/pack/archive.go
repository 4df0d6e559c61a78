package pack

import (
	"bytes"
	"compress/gzip"
	"io/fs"

	"github.com/stackyard-dev/stackyard/internal/archive"
)

var modes = map[entryKind]fs.FileMode{
	plainFile: 0o644, executable: 0o755, symlink: fs.ModeSymlink | 0o755, emptyFolder: fs.ModeDir | 0o755,
}

func compress(entries []entry) ([]byte, error) {
	return archive.Compress(gzip.BestCompression, func(w archive.Writer) error {
		for _, file := range entries {
			name, content := file.path, file.content
			switch file.kind {
			case symlink:
				content = []byte(file.target)
			case emptyFolder:
				name += "/"
			}
			if err := w.Add(name, modes[file.kind], int64(len(content)), bytes.NewReader(content)); err != nil {
				return err
			}
		}
		return nil
	})
}
