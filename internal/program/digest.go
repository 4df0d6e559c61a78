package program

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Digest hashes the files that the program in the folder dir of the tree at root needs. It leaves out the manifests of Stacks,
// so that committing the approval of a plan beside its program does not make that another program.
func Digest(root, dir string) (string, error) {
	needed, err := Needs(root, dir, nil)
	hash := sha256.New()
	for _, top := range needed {
		if err != nil {
			break
		}
		err = filepath.WalkDir(filepath.Join(root, top), func(path string, entry fs.DirEntry, err error) error {
			var content []byte
			switch {
			case err != nil:
			case entry.IsDir() && isInstalled(path):
				return fs.SkipDir
			case entry.Type() == fs.ModeSymlink:
				var target string
				target, err = os.Readlink(path)
				content = []byte(target)
			case entry.Type().IsRegular():
				content, err = os.ReadFile(path)
			}
			if content != nil && !holdsStack(path, content) {
				_, _ = fmt.Fprintf(hash, "%q %x\n", strings.TrimPrefix(path, root), sha256.Sum256(content))
			}
			return err
		})
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

// isInstalled tells the folders that tools make from those of a program.
func isInstalled(dir string) bool {
	return slices.Contains([]string{".git", nodeModules, "__pycache__"}, filepath.Base(dir)) || isFile(filepath.Join(dir, "pyvenv.cfg"))
}

func holdsStack(path string, content []byte) bool {
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)) {
		return false
	}
	for documents := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var object struct {
			APIVersion string `yaml:"apiVersion"`
			Kind       string `yaml:"kind"`
		}
		if documents.Decode(&object) != nil {
			return false
		} else if object.Kind == "Stack" && strings.HasPrefix(object.APIVersion, "pulumi.com/") {
			return true
		}
	}
}
