package program

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

var planID = regexp.MustCompile(`\bp[0-9a-f]{16}\b`)

// Digest hashes the files that Needs lists for the program in the folder dir of the tree at root. It leaves out Stack
// manifests, kustomizations and plan IDs, so that committing an approval next to the program does not change the
// digest.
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
			case entry.IsDir() && isToolOutput(path):
				return fs.SkipDir
			case entry.Type() == fs.ModeSymlink:
				var target string
				target, err = os.Readlink(path)
				content = []byte(target)
			case entry.Type().IsRegular():
				content, err = os.ReadFile(path)
			}
			if content != nil && !describesStack(path, content) {
				_, _ = fmt.Fprintf(hash, "%q %x\n", strings.TrimPrefix(path, root), sha256.Sum256(planID.ReplaceAll(content, nil)))
			}
			return err
		})
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

// isToolOutput reports whether a folder was made by git, a package manager or Python, and so is no part of the program.
func isToolOutput(dir string) bool {
	return slices.Contains([]string{".git", nodeModules, "__pycache__"}, filepath.Base(dir)) || isFile(filepath.Join(dir, "pyvenv.cfg"))
}

func describesStack(path string, content []byte) bool {
	if slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, filepath.Base(path)) {
		return true
	}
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
