package conformance

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	gogen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/pcl"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// goKit gives each program the requirements of this repository, which are in the caches already.
func goKit(t *testing.T) *kit {
	ownMod, ownSum := testkit.Read(t, testkit.Repo("go.mod")), testkit.Read(t, testkit.Repo("go.sum"))
	return &kit{
		runtime: language.Go, dir: t.TempDir(), generate: generateGo,
		build: func(dir string, _ []string) (string, error) { return dir, nil },
		supply: func(_, programDir string, artifacts []string) error {
			goMod, err := requiring(ownMod, artifacts)
			return errors.Join(err,
				os.WriteFile(filepath.Join(programDir, "go.mod"), goMod, 0o600),
				os.WriteFile(filepath.Join(programDir, "go.sum"), []byte(ownSum), 0o600))
		},
	}
}

// generateGo takes a program of ours, if testdata has one. The official plugin's tests also replace these,
// since what the generator writes for them does not compile.
func generateGo(dir string, project workspace.Project, program *pcl.Program, sdks map[string]string) error {
	own := filepath.Join("testdata", language.Go, "programs", string(project.Name))
	if _, err := os.Stat(own); err != nil {
		return gogen.GenerateProject(dir, project, program, sdks)
	}
	project.Runtime = workspace.NewProjectRuntimeInfo(language.Go, nil)
	return errors.Join(project.Save(filepath.Join(dir, "Pulumi.yaml")), os.CopyFS(dir, os.DirFS(own)))
}

// requiring makes a program's go.mod from another, and adds the modules in some folders.
func requiring(goMod string, folders []string) ([]byte, error) {
	file, err := modfile.Parse("go.mod", []byte(goMod), nil)
	if err != nil {
		return nil, err
	}
	if err := file.AddModuleStmt("program"); err != nil {
		return nil, err
	}
	for _, dir := range folders {
		content, err := os.ReadFile(filepath.Join(dir, "go.mod"))
		if err != nil {
			return nil, err
		}
		path := modfile.ModulePath(content)
		_, major, _ := module.SplitPathVersion(path)
		version := module.ZeroPseudoVersion(module.PathMajorPrefix(major))
		if err := errors.Join(file.AddRequire(path, version), file.AddReplace(path, "", dir, "")); err != nil {
			return nil, err
		}
	}
	return file.Format()
}
