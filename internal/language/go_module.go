package language

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// sumSeparator lies between the go.mod and the go.sum of a pin.
const sumSeparator = "\n-- go.sum --\n"

// goModule is the module of a Go program.
type goModule struct {
	dir  string
	file *modfile.File
	sums string
	// sdks are the folders of the generated SDKs. Each gets a replace directive.
	sdks []string
}

func readGoModule(goMod string, sdks []string) (goModule, error) {
	m := goModule{dir: filepath.Dir(goMod), sdks: sdks}
	content, err := os.ReadFile(goMod)
	if err != nil {
		return m, err
	}
	if m.file, err = modfile.Parse(goMod, content, nil); err != nil {
		return m, err
	}
	if m.file.Module == nil {
		return m, errors.New(goMod + " has no module line: add one")
	}
	m.sums, err = readIfPresent(filepath.Join(m.dir, "go.sum"))
	return m, err
}

// complete writes a go.mod and a go.sum into dir, for the go command to complete. They start from the pin, if there is one.
func (m goModule) complete(dir, pin string) error {
	text, sums, isPin := strings.Cut(pin, sumSeparator)
	if !isPin {
		text, sums = string(modfile.Format(m.file.Syntax)), m.sums
	}
	file, err := modfile.Parse("go.mod", []byte(text), nil)
	if err != nil {
		return err
	}
	if err := file.AddModuleStmt(m.file.Module.Mod.Path); err != nil {
		return err
	}
	for _, folder := range m.sdks {
		linked, readErr := os.ReadFile(filepath.Join(folder, "go.mod"))
		relative, err := filepath.Rel(m.dir, folder)
		if err := errors.Join(readErr, err); err != nil {
			return err
		}
		if err := file.AddReplace(modfile.ModulePath(linked), "", "./"+filepath.ToSlash(relative), ""); err != nil {
			return err
		}
	}
	content, err := file.Format()
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "go.mod"), content, 0o600), os.WriteFile(filepath.Join(dir, "go.sum"), []byte(sums), 0o600))
}

func readGoPin(dir string) (string, error) {
	text, textErr := readIfPresent(filepath.Join(dir, "go.mod"))
	sums, sumsErr := readIfPresent(filepath.Join(dir, "go.sum"))
	return string(withoutModuleLine([]byte(text))) + sumSeparator + sums, errors.Join(textErr, sumsErr)
}

var moduleLine = regexp.MustCompile(`(?m)^module[ \t]+[^(\s].*$`)

// withoutModuleLine drops the module's name, so that projects made from one template share pins and binaries.
func withoutModuleLine(goMod []byte) []byte { return moduleLine.ReplaceAll(goMod, nil) }

func (m goModule) requirements() string {
	return string(withoutModuleLine(modfile.Format(m.file.Syntax))) + sumSeparator + m.sums
}

// folders hold every local file that a build may read.
func (m goModule) folders() []string {
	folders := append([]string{m.dir}, m.sdks...)
	for _, replace := range m.file.Replace {
		if path := replace.New.Path; filepath.IsAbs(path) {
			folders = append(folders, path)
		} else if modfile.IsDirectoryPath(path) {
			folders = append(folders, filepath.Join(m.dir, path))
		}
	}
	return folders
}

var (
	goInputs         = []string{".go", ".mod", ".sum", ".s", ".S", ".h", ".syso", ".pgo", ".txt"}
	readsAnyFile     = regexp.MustCompile(`go:embed|(?m)^\s*(import\s+)?"C"`)
	errFolderSymlink = errors.New("a link to a folder")
)

// digestSources digests the files that a build reads. It fails if it cannot tell which those are.
func (m goModule) digestSources() (string, error) {
	var parts, others []string
	mayReadAnyFile, importsItself, usesSourcePath := false, false, false
	for _, folder := range m.folders() {
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			if info, err := os.Stat(path); err != nil || info.IsDir() {
				return errFolderSymlink
			} else if !info.Mode().IsRegular() {
				return nil
			}
			name, _ := filepath.Rel(m.dir, path)
			if !slices.Contains(goInputs, filepath.Ext(path)) {
				others = append(others, name)
				return nil
			}
			content, err := os.ReadFile(path)
			if name == "go.mod" {
				content = withoutModuleLine(content)
			} else if filepath.Ext(name) == ".go" {
				mayReadAnyFile = mayReadAnyFile || readsAnyFile.Match(content)
				usesSourcePath = usesSourcePath || bytes.Contains(content, []byte("runtime.Caller"))
				importsItself = importsItself || bytes.Contains(content, []byte(`"`+m.file.Module.Mod.Path+"/"))
			}
			parts = append(parts, name, digest(string(content)))
			return err
		})
		if err != nil {
			return "", err
		}
	}
	if importsItself {
		parts = append(parts, m.file.Module.Mod.Path)
	}
	if usesSourcePath {
		// runtime.Caller returns paths in the folder that the binary was built in, so another stack must not share this binary.
		parts = append(parts, m.dir)
	}
	if mayReadAnyFile {
		for _, name := range others {
			parts = append(parts, name, digestFiles(filepath.Join(m.dir, name)))
		}
	}
	return digest(parts...), nil
}
