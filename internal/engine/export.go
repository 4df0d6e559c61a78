package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"gopkg.in/yaml.v3"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state"
)

func (s *session) export(ctx context.Context) error {
	if err := s.openStack(ctx); err != nil {
		return err
	}
	d := &deployment{session: s}
	if err := d.configure(ctx); err != nil {
		return err
	}
	if d.newKey != nil && d.newKey.Manager != nil {
		return fmt.Errorf("the state of %s records no key to encrypt its config with: deploy it first", d.stack.Name)
	}
	return d.giveProject()
}

// giveProject renders the program afresh, since its work folder also has what was installed.
func (d *deployment) giveProject() error {
	scratch, err := os.MkdirTemp("", "stackyard-export-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	root, tree := filepath.Join(scratch, "root"), d.checkout.Tree
	if err := d.checkout.Program.Render(tree.Root, root); err != nil {
		return err
	}
	dir := filepath.Join(root, filepath.FromSlash(tree.Dir))
	if err := dropBackend(filepath.Join(dir, "Pulumi.yaml")); err != nil {
		return err
	}
	// This comes before the stack file, so that no one's values decide how much of the source they get.
	if standsAlone(os.DirFS(root), tree.Dir) {
		root, tree.Dir = dir, "."
	}
	if err := d.writeStackFile(root, dir); err != nil {
		return fmt.Errorf("writing the stack file: %w", err)
	}
	archive, err := packTree(root)
	if err != nil {
		return err
	}
	d.result.Files = &run.Project{Archive: archive, Dir: tree.Dir}
	return nil
}

// dropBackend keeps a manifest from sending Pulumi's CLI to a backend that need not be the stack's.
func dropBackend(manifest string) error {
	content, err := os.ReadFile(manifest)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil || len(document.Content) == 0 {
		return err
	}
	top := document.Content[0]
	for i := 0; i < len(top.Content); i += 2 {
		if top.Content[i].Value == "backend" {
			top.Content = slices.Delete(top.Content, i, i+2)
			return writeYAML(manifest, &document)
		}
	}
	return nil
}

func writeYAML(path string, document any) error {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(document), encoder.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}

func (d *deployment) writeStackFile(root, dir string) error {
	settings, err := state.Settings(d.manager)
	if err != nil {
		return err
	}
	// What ESC gives stays there, since it may expire.
	own := maps.Clone(d.config.values)
	maps.DeleteFunc(own, func(key config.Key, _ config.Value) bool { return d.config.fromESC[key] })
	if settings.Config, err = own.seal(d.manager.Encrypter()); err != nil {
		return err
	}
	settings.Environment = d.config.environment

	rendered := program.Program{Dir: dir, Project: d.checkout.Program.Project}
	// The source's own file for the stack goes, in every spelling.
	for {
		path, exists := rendered.StackFilePath(d.stack.Name.Stack)
		if relative, err := filepath.Rel(root, path); err != nil || !filepath.IsLocal(relative) {
			return errors.New("the project's stackConfigDir leads out of its source")
		}
		if !exists {
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
			return writeYAML(path, settings)
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
}

// packTree leaves out times and owners, and all of a mode but whether it is executable, so that equal trees give equal bytes.
func packTree(root string) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		header := &tar.Header{Name: filepath.ToSlash(path[len(root)+1:]), Mode: 0o644}
		if info.Mode()&0o100 != 0 {
			header.Mode = 0o755
		}
		var content []byte
		switch {
		case info.IsDir():
			header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
		case info.Mode()&fs.ModeSymlink != 0:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = os.Readlink(path)
		default:
			content, err = os.ReadFile(path)
			header.Typeflag, header.Size = tar.TypeReg, int64(len(content))
		}
		if err == nil {
			err = archive.WriteHeader(header)
		}
		if err == nil {
			_, err = archive.Write(content)
		}
		return err
	})
	err = errors.Join(err, archive.Close(), compressor.Close())
	return packed.Bytes(), err
}
