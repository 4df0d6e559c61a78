package dist

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/stackyard-dev/stackyard/internal/archive"
)

// Config is how the release's image runs, as in the Dockerfile. The user is that of a restricted runner.
func Config() v1.Config {
	return v1.Config{User: "1000:1000", Entrypoint: []string{"stackyard"}, Env: []string{"PATH=/usr/local/bin"}}
}

// Files returns the only layer of the release's image, as a tar. It has the same files as the Dockerfile's image.
func Files(binary []byte) ([]byte, error) {
	files := fstest.MapFS{
		"tmp":                               {Mode: fs.ModeDir | fs.ModeSticky | 0o777},
		"etc/passwd":                        {Mode: 0o644, Data: []byte("stackyard:x:1000:1000::/tmp:\n")},
		"etc/ssl/certs/ca-certificates.crt": {Mode: 0o644, Data: certificates()},
		"usr/local/bin/stackyard":           {Mode: 0o755, Data: binary},
	}
	for _, folder := range []string{"etc", "etc/ssl", "etc/ssl/certs", "usr", "usr/local", "usr/local/bin"} {
		files[folder] = &fstest.MapFile{Mode: fs.ModeDir | 0o755}
	}
	var layer bytes.Buffer
	err := archive.Write(&layer, func(w archive.Writer) error { return w.AddMap(files) })
	return layer.Bytes(), err
}

// certificates returns Mozilla's root certificates. The build machine's own may include authorities that only it should trust.
func certificates() (text []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is being withdrawn.
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// NewImage returns an OCI image for Linux.
func NewImage(architecture string, config v1.Config, layers ...v1.Layer) (v1.Image, error) {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: architecture, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layers...)
}

// WriteImages writes a tar of an OCI layout, in which one name stands for an image of each architecture.
func WriteImages(path, imageName string, images ...v1.Image) error {
	tag, err := name.NewTag(imageName)
	if err != nil {
		return err
	}
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	dir, err := os.MkdirTemp("", "stackyard-image")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"org.opencontainers.image.ref.name": tag.TagStr(), "io.containerd.image.name": imageName}
	if err := folder.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(archive.Write(file, func(w archive.Writer) error { return w.AddFolder(context.Background(), dir, fs.FileMode.Perm) }), file.Close())
}
