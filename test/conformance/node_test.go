package conformance

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/pcl"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// nodeKit gives each program a node_modules of links to packages, which are compiled once.
func nodeKit(t *testing.T) *kit {
	modules := testkit.Tool(t, "conformance", "node", "node_modules")
	return &kit{
		runtime: language.NodeJS, dir: t.TempDir(),
		generate: func(dir string, project workspace.Project, program *pcl.Program, sdks map[string]string) error {
			return nodejs.GenerateProject(dir, project, program, sdks, false, language.NodeJS)
		},
		build: func(dir string, earlier []string) (string, error) {
			if err := linkModules(dir, modules, earlier); err != nil {
				return "", err
			}
			return dir, execute(dir, "node", testkit.Repo("test", "conformance", "testdata", "transpile.js"), filepath.Join(modules, "typescript"))
		},
		supply: func(_, programDir string, artifacts []string) error {
			return linkModules(programDir, modules, artifacts)
		},
	}
}

type nodeManifest struct {
	Name         string
	Dependencies map[string]string
}

func readNodeManifest(dir string) (manifest nodeManifest, err error) {
	content, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err == nil {
		err = json.Unmarshal(content, &manifest)
	}
	return manifest, err
}

// linkModules links each dependency of the package in dir to the artifact of its name, or else into modules.
func linkModules(dir, modules string, artifacts []string) error {
	manifest, err := readNodeManifest(dir)
	if err != nil {
		return err
	}
	for name := range manifest.Dependencies {
		link, target := filepath.Join(dir, "node_modules", name), filepath.Join(modules, name)
		for _, artifact := range artifacts {
			if sdk, _ := readNodeManifest(artifact); sdk.Name == name {
				target = artifact
			}
		}
		if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
			return err
		}
		if err := os.Symlink(target, link); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
