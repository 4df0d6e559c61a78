package archive

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

var project = sourcetest.Files{
	"bucket/Pulumi.yaml": "name: bucket", "bucket/run.sh": "#!/bin/sh", "bucket/shared": sourcetest.Symlink("../shared"), "shared/größe.txt": "ü", "empty": "",
}

func TestEqualFoldersPackToEqualBytesAndUnpackWhole(t *testing.T) {
	dir := sourcetest.WriteFiles(t, t.TempDir(), project)
	require.NoError(t, os.Chtimes(filepath.Join(dir, "empty"), time.Time{}, time.Unix(1e9, 0)))
	packed, err := PackFolder(t.Context(), dir, fs.FileMode.Perm)
	require.NoError(t, err)

	copied := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, Unpack(t.Context(), copied, Limits{}.WithDefaults(), false, func(u *Unpacker) error {
		return u.Archive(bytes.NewReader(packed), int64(len(packed)))
	}))
	again, err := PackFolder(t.Context(), copied, fs.FileMode.Perm)
	require.NoError(t, err)
	assert.Equal(t, packed, again)

	names, err := List(t.Context(), packed, Limits{}.WithDefaults())
	require.NoError(t, err)
	assert.ElementsMatch(t, slices.Collect(maps.Keys(project)), names)
	target, err := os.Readlink(filepath.Join(copied, "bucket", "shared"))
	require.NoError(t, err)
	assert.Equal(t, "../shared", target)
}
