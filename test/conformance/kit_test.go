package conformance

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/pcl"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// kit does for one language what the suite asks of a host and our launchers do not do.
// It also stands in for the package manager, whose install for each test would cost more than all the rest.
type kit struct {
	runtime string
	// dir holds what the language's tests share.
	dir string
	// generate writes a program with Pulumi's generator. The SDKs are artifacts, by their package's name.
	generate func(dir string, project workspace.Project, program *pcl.Program, sdks map[string]string) error
	// build makes an artifact of the generated SDK in dir, which may depend on earlier artifacts.
	build func(dir string, earlier []string) (artifact string, err error)
	// supply gives a program or a plugin those of the artifacts that it depends on, and Pulumi's SDK.
	supply func(rootDir, programDir string, artifacts []string) error
	// official, if set, runs a test alone with Pulumi's launcher in the place of ours.
	official func(*testing.T, *trial) error

	built sync.Map
}

// pack builds each SDK once, however many tests generate it.
func (k *kit) pack(generated string, earlier []string) (string, error) {
	sum := sha256.New()
	err := filepath.WalkDir(generated, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		_, _ = sum.Write(content)
		return err
	})
	if err != nil {
		return "", err
	}
	dir := filepath.Join(k.dir, fmt.Sprintf("%s-%.4x", filepath.Base(generated), sum.Sum(nil)))
	once, _ := k.built.LoadOrStore(dir, sync.OnceValues(func() (string, error) {
		if err := os.CopyFS(dir, os.DirFS(generated)); err != nil {
			return "", err
		}
		return k.build(dir, earlier)
	}))
	return once.(func() (string, error))()
}

func execute(dir, tool string, args ...string) error {
	cmd := exec.Command(tool, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
