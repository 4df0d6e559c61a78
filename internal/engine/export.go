package engine

import (
	"bytes"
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

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state"
)

func (s *session) export(ctx context.Context) error {
	if err := s.openStack(ctx); err != nil {
		return err
	}
	d := s.newDeployment()
	if err := d.configure(ctx); err != nil {
		return err
	}
	if d.newKey != nil && d.newKey.Manager != nil {
		return fmt.Errorf("the state of %s records no key to encrypt its config with: deploy it first", d.stack.Name)
	}
	return d.exportProject(ctx)
}

// exportProject packs the program and its config into the result. It renders the program again, since the work folder
// also holds installed dependencies.
func (d *deployment) exportProject(ctx context.Context) error {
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
	if standsAlone, err := d.removeUnneeded(root); err != nil {
		return err
	} else if standsAlone {
		root, tree.Dir = dir, "."
	}
	if err := d.writeStackFile(root, dir); err != nil {
		return fmt.Errorf("writing the stack file: %w", err)
	}
	packed, err := archive.PackFolder(ctx, root, portableMode)
	if err != nil {
		return err
	}
	d.result.Files = &run.Project{Archive: packed, Dir: tree.Dir}
	return nil
}

// dropBackend removes a manifest's backend, which may not be the one that the stack is in.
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
	// Leave out the values from ESC, which may expire.
	own := maps.Clone(d.config.values)
	maps.DeleteFunc(own, func(key config.Key, _ config.Value) bool { return d.config.fromESC[key] })
	if settings.Config, err = own.encrypt(d.manager.Encrypter()); err != nil {
		return err
	}
	settings.Environment = d.config.environment

	rendered := program.Program{Dir: dir, Project: d.checkout.Program.Project}
	// Remove the source's own stack file, under each of its possible extensions, and then write ours.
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

// portableMode keeps only whether a file is executable.
func portableMode(mode fs.FileMode) fs.FileMode {
	if mode&0o100 != 0 {
		return 0o755
	}
	return 0o644
}
