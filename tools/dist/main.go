// Dist packs the binaries that `make dist` has built, which lie at BUILT/OS/ARCHITECTURE/stackyard.
// It runs at the top of the repository:
//
//	dist VERSION BUILT OUT OS/ARCHITECTURE...
package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/stackyard-dev/stackyard/internal/dist"
)

func main() {
	if len(os.Args) < 5 {
		fmt.Fprintln(os.Stderr, "usage: dist VERSION BUILT OUT OS/ARCHITECTURE...")
		os.Exit(2)
	}
	if err := pack(os.Args[1], os.Args[2], os.Args[3], os.Args[4:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func pack(version, built, out string, platforms []string) error {
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	prefix := filepath.Join(out, "stackyard_"+version+"_")
	var written []string
	var images []v1.Image
	for _, platform := range platforms {
		binary, err := os.ReadFile(filepath.Join(built, platform, "stackyard"))
		if err != nil {
			return err
		}
		system, architecture, _ := strings.Cut(platform, "/")
		archive := prefix + system + "_" + architecture + ".tar.gz"
		if err := dist.WriteArchive(archive, binary, licence); err != nil {
			return err
		}
		written = append(written, archive)
		if system == "linux" {
			image, err := newImage(version, architecture, binary)
			if err != nil {
				return err
			}
			images = append(images, image)
		}
	}
	if archive := prefix + "image.tar"; len(images) > 0 {
		// This is the full name of what a manifest calls stackyard:VERSION.
		if err := dist.WriteImages(archive, "docker.io/library/stackyard:"+version, images...); err != nil {
			return err
		}
		written = append(written, archive)
	}
	return dist.WriteChecksums(prefix+"checksums.txt", written)
}

func newImage(version, architecture string, binary []byte) (v1.Image, error) {
	files, err := dist.Files(binary)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	config := dist.Config()
	config.Labels = map[string]string{"org.opencontainers.image.version": version, "org.opencontainers.image.licenses": "Apache-2.0"}
	return dist.NewImage(architecture, config, layer)
}
