package conformance

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	gogen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// goKit gives each program the requirements of this repository, which are in the caches already.
func goKit(t *testing.T) *kit {
	ownMod, ownSum := testkit.Read(t, testkit.Repo("go.mod")), testkit.Read(t, testkit.Repo("go.sum"))
	return &kit{
		runtime: language.Go, dir: t.TempDir(), generate: gogen.GenerateProject,
		build: func(dir string, _ []string) (string, error) { return dir, nil },
		supply: func(_, programDir string, artifacts []string) error {
			goMod, err := requiring(ownMod, artifacts)
			return errors.Join(err,
				os.WriteFile(filepath.Join(programDir, "go.mod"), goMod, 0o600),
				os.WriteFile(filepath.Join(programDir, "go.sum"), []byte(ownSum), 0o600))
		},
	}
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
