// Package release_test checks what a stranger installs.
package release_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func prefix(version string) string { return "stackyard_" + version + "_" }

func released(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(testkit.Repo("bin", "host-dist", name))
	require.NoError(t, err)
	return content
}

type entry struct {
	mode    int64
	content []byte
}

func untar(t *testing.T, stream io.Reader) map[string]entry {
	t.Helper()
	entries := map[string]entry{}
	for reader := tar.NewReader(stream); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		require.NoError(t, err)
		content, err := io.ReadAll(reader)
		require.NoError(t, err)
		entries[path.Clean(header.Name)] = entry{header.Mode, content}
	}
}

func TestARelease(t *testing.T) {
	t.Parallel()
	testkit.Binary(t)
	require.NoError(t, testkit.Make("host-dist"))
	version := strings.TrimSpace(testkit.Read(t, testkit.Repo("bin", "host-dist.version")))
	unzipped, err := gzip.NewReader(bytes.NewReader(released(t, prefix(version)+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz")))
	require.NoError(t, err)
	files := untar(t, unzipped)
	binary := files["stackyard"].content
	require.EqualValues(t, 0o755, files["stackyard"].mode)
	require.Contains(t, string(files["LICENSE"].content), "Apache License")

	t.Run("has checksums", func(t *testing.T) { checkChecksums(t, version) })
	t.Run("works for a stranger", func(t *testing.T) { assert.Equal(t, version, tryAsStranger(t, binary)) })
	// The tests' release is for this machine alone, and only Linux has images.
	if runtime.GOOS == "linux" {
		t.Run("is static", func(t *testing.T) {
			program, err := elf.NewFile(bytes.NewReader(binary))
			require.NoError(t, err)
			assert.Nil(t, program.Section(".interp"))
		})
		t.Run("has an image", func(t *testing.T) { checkImage(t, version, binary) })
	}
}

func checkChecksums(t *testing.T, version string) {
	files, err := os.ReadDir(testkit.Repo("bin", "host-dist"))
	require.NoError(t, err)
	var sums []string
	for _, file := range files {
		if file.Name() != prefix(version)+"checksums.txt" {
			sums = append(sums, fmt.Sprintf("%x  %s", sha256.Sum256(released(t, file.Name())), file.Name()))
		}
	}
	assert.ElementsMatch(t, sums, strings.Split(strings.TrimSpace(string(released(t, prefix(version)+"checksums.txt"))), "\n"))
}

// checkImage reads the image as a registry's client would. `make e2e` runs it in pods.
func checkImage(t *testing.T, version string, binary []byte) {
	folder := t.TempDir()
	for name, file := range untar(t, bytes.NewReader(released(t, prefix(version)+"image.tar"))) {
		if len(file.content) > 0 {
			sourcetest.WriteFiles(t, folder, testkit.Files{name: string(file.content)})
		}
	}
	require.FileExists(t, filepath.Join(folder, "oci-layout"))
	index, err := layout.ImageIndexFromPath(folder)
	require.NoError(t, err)
	names, err := index.IndexManifest()
	require.NoError(t, err)
	require.Len(t, names.Manifests, 1)
	assert.Equal(t, version, names.Manifests[0].Annotations["org.opencontainers.image.ref.name"])
	index, err = index.ImageIndex(names.Manifests[0].Digest)
	require.NoError(t, err)
	platforms, err := index.IndexManifest()
	require.NoError(t, err)
	assert.Equal(t, "linux/"+runtime.GOARCH, platforms.Manifests[0].Platform.String())
	image, err := index.Image(platforms.Manifests[0].Digest)
	require.NoError(t, err)

	file, err := image.ConfigFile()
	require.NoError(t, err)
	dockerfile := testkit.Read(t, testkit.Repo("Dockerfile"))
	assert.Contains(t, dockerfile, "\nUSER "+file.Config.User+"\n")
	assert.Contains(t, dockerfile, "\nENV "+strings.Join(file.Config.Env, " ")+"\n")
	assert.Contains(t, dockerfile, fmt.Sprintf("\nENTRYPOINT %q\n", file.Config.Entrypoint))
	files := untar(t, mutate.Extract(image))
	assert.Contains(t, dockerfile, "'"+strings.TrimSpace(string(files["etc/passwd"].content))+"'")
	assert.EqualValues(t, 0o1777, files["tmp"].mode)
	assert.EqualValues(t, 0o755, files["usr/local/bin/stackyard"].mode)
	assert.True(t, bytes.Equal(binary, files["usr/local/bin/stackyard"].content), "the image has the archive's binary")
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"].content))
}
