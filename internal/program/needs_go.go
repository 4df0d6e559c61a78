package program

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"
)

// findGoMod adds the files that define a program's module and workspace. Their packages are added only if they are imported.
func (n *needsWalker) findGoMod(main string) {
	for _, dir := range n.goModules(main) {
		n.addMatching(dir, "go.mod", "go.sum", "vendor")
	}
	if dir := n.nearest(main, "go.work"); dir != "" {
		n.addMatching(dir, "go.work", "go.work.sum")
		n.addReplacements(dir, goWorkIn(dir).Replace)
	}
}

// goModules are the folders of the module that dir is in, and of the others in its workspace.
func (n *needsWalker) goModules(dir string) (dirs []string) {
	if own := n.nearest(dir, "go.mod"); own != "" {
		dirs = append(dirs, own)
	}
	if top := n.nearest(dir, "go.work"); top != "" {
		for _, use := range goWorkIn(top).Use {
			if used := filepath.Join(top, use.Path); within(n.root, used) {
				dirs = append(dirs, used)
			}
		}
	}
	return dirs
}

func goWorkIn(dir string) *modfile.WorkFile {
	work, err := modfile.ParseWork("go.work", []byte(textIn(filepath.Join(dir, "go.work"))), nil)
	if err != nil {
		return &modfile.WorkFile{}
	}
	return work
}

func (n *needsWalker) readGoMod(dir string) {
	if module, err := modfile.Parse("go.mod", []byte(textIn(filepath.Join(dir, "go.mod"))), nil); err == nil {
		n.addReplacements(dir, module.Replace)
	}
}

func (n *needsWalker) addReplacements(dir string, replacements []*modfile.Replace) {
	for _, replacement := range replacements {
		if replacement.New.Version == "" {
			n.add(dir, replacement.New.Path)
		}
	}
}

var goEmbed = regexp.MustCompile(`(?m)^\s*//go:embed (.*)$`)

// readGoImports adds the packages that a file imports from its module or workspace, and the files that it embeds.
func (n *needsWalker) readGoImports(path string) {
	text, dir := textIn(path), filepath.Dir(path)
	for _, match := range goEmbed.FindAllStringSubmatch(text, -1) {
		for _, pattern := range strings.Fields(match[1]) {
			n.addMatching(dir, strings.TrimPrefix(strings.Trim(pattern, "\"`"), "all:"))
		}
	}
	file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.ImportsOnly)
	if err != nil {
		return
	}
	for _, module := range n.goModules(dir) {
		name := modfile.ModulePath([]byte(textIn(filepath.Join(module, "go.mod"))))
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if below, has := strings.CutPrefix(imported+"/", name+"/"); has {
				n.addGoPackage(filepath.Join(module, below))
			}
		}
	}
}

// addGoPackage adds a package's source files, without its subfolders, which are other packages.
func (n *needsWalker) addGoPackage(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && !strings.HasSuffix(name, "_test.go") && goSource.MatchString(name) {
			n.add(dir, name)
		}
	}
}

var goSource = regexp.MustCompile(`\.(go|s|c|h)$`)
