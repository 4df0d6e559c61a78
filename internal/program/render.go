package program

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// workManifestName is the only spelling that every language plugin reads.
const workManifestName = "Pulumi.yaml"

// Render makes dst a copy of the tree at root, which is p.Dir or a folder above
// it, with a template's placeholders rendered inside p.Dir.
//
// It is a sync: unchanged files keep their times, files that an earlier Render
// wrote and the source no longer has are removed, and all others are left. The
// record of what it wrote is dst + ".files". Callers must not render into one
// dst at the same time.
func (p *Program) Render(root, dst string) error {
	root, err := RealPath(root)
	if err != nil {
		return err
	}
	dir, err := RealPath(p.Dir)
	if err != nil {
		return err
	}
	record := filepath.Clean(dst) + recordSuffix
	if record, err = RealPath(record); err != nil {
		return err
	}
	if dst, err = RealPath(dst); err != nil {
		return err
	}
	if !within(root, dir) {
		return fmt.Errorf("the program %s is not inside its source %s", dir, root)
	}
	if within(dst, root) || within(dst, dir) {
		return fmt.Errorf("cannot render %s into %s, which holds it; choose another work folder", dir, dst)
	}
	main := filepath.Join(dir, p.Project.Main)
	work := rendering{
		program: p,
		tree:    sourceTree{root: root, program: dir, main: main, excluded: []string{dst, record}},
	}
	if err := work.build(); err != nil {
		return err
	}
	if err := syncFolder(dst, record, work.items); err != nil {
		return fmt.Errorf("writing the work folder %s: %w", dst, err)
	}
	return nil
}

// rendering lists everything that a work folder should hold before anything is written, so that a refused source changes nothing.
type rendering struct {
	program *Program
	tree    sourceTree
	items   []item
	// destinations maps a path in the source to its path in the work folder,
	// and origins maps it back.
	destinations, origins map[string]string
}

func (r *rendering) build() error {
	r.destinations, r.origins = map[string]string{r.tree.root: "."}, map[string]string{}
	if err := r.tree.walk(r.add); err != nil {
		return err
	}
	manifest := filepath.Join(r.destinations[r.tree.program], workManifestName)
	for _, ext := range manifestExtensions {
		r.destinations[filepath.Join(r.tree.program, "Pulumi"+ext)] = manifest
	}
	for i, it := range r.items {
		if it.mode&fs.ModeSymlink != 0 {
			target, err := r.linkTarget(it.source)
			if err != nil {
				return err
			}
			r.items[i].target = target
		}
	}
	r.items = slices.DeleteFunc(r.items, func(it item) bool { return r.isManifestPart(it.source) })
	r.items = append(r.items, item{path: manifest, mode: 0o644, content: r.program.workManifest})
	return nil
}

// isManifestPart reports whether the work folder's manifest takes the place of path.
func (r *rendering) isManifestPart(path string) bool {
	name := filepath.Base(path)
	ext, isManifest := strings.CutPrefix(name, "Pulumi")
	return filepath.Dir(path) == r.tree.program &&
		(name == appendixName || isManifest && slices.Contains(manifestExtensions, ext))
}

func (r *rendering) add(entry sourceEntry) error {
	render := entry.own && r.program.IsTemplate
	name := entry.info.Name()
	if render {
		name = r.program.values.inName(name)
	}
	if name == "" || name == "." || name == ".." {
		return fmt.Errorf("%s has no name once rendered; rename it in the template", r.relative(entry.path))
	}
	path := filepath.Join(r.destinations[filepath.Dir(entry.path)], name)
	if other, taken := r.origins[path]; taken {
		return fmt.Errorf("%s and %s would both become %s; choose another project name",
			r.relative(other), r.relative(entry.path), path)
	}
	r.destinations[entry.path], r.origins[path] = path, entry.path

	// Installers write here, so a read-only source must not make a read-only copy.
	it := item{path: path, source: entry.path, mode: entry.info.Mode().Type() | entry.info.Mode().Perm() | 0o600}
	if entry.info.IsDir() {
		it.mode |= 0o700
	}
	if it.mode.IsRegular() {
		var err error
		if it.content, err = r.content(entry.path, render); err != nil {
			return err
		}
	}
	r.items = append(r.items, it)
	return nil
}

// content returns what a file becomes, or nil when it is copied as it is.
func (r *rendering) content(path string, render bool) ([]byte, error) {
	isBody := r.program.Runtime() == runtimeYAML &&
		filepath.Dir(path) == r.tree.main && runtimeMarkedBy(filepath.Base(path)) == runtimeYAML
	if isBody {
		text, err := ReadText(path)
		if err != nil || !render {
			return text, err
		}
		return []byte(r.program.values.inFile(path, string(text))), nil
	}
	if !render {
		return nil, nil
	}
	text, err := readUnlessBinary(path)
	if err != nil || !hasPlaceholder(text) {
		return nil, err
	}
	return []byte(r.program.values.inFile(path, text)), nil
}

// linkTarget returns what the copy of a link points to: the copy of what the
// link itself points to. A link that leaves the source is refused.
func (r *rendering) linkTarget(link string) (string, error) {
	target, err := os.Readlink(link)
	if err != nil {
		return "", err
	}
	named := target
	if !filepath.IsAbs(target) {
		named = filepath.Join(filepath.Dir(link), target)
	}
	// Going by the text is not enough, since `a/..` may lead anywhere when a is a link.
	resolved, err := RealPath(link)
	if err == nil && resolved == link {
		resolved, err = RealPath(named) // the link dangles
	}
	if err != nil {
		return "", fmt.Errorf("cannot follow the symbolic link %s: %w", r.relative(link), err)
	}
	if !within(r.tree.root, resolved) {
		return "", fmt.Errorf("the symbolic link %s points to %s, outside the source; replace it with a copy, or remove it",
			r.relative(link), target)
	}
	if same, err := RealPath(named); err != nil || same != resolved || !within(r.tree.root, named) {
		named = resolved
	}
	return filepath.Rel(filepath.Dir(r.destinations[link]), r.destination(named))
}

// destination returns where a path inside the source ends up, whether or not it is among the items.
func (r *rendering) destination(path string) string {
	if listed, found := r.destinations[path]; found {
		return listed
	}
	return filepath.Join(r.destination(filepath.Dir(path)), filepath.Base(path))
}

func (r *rendering) relative(path string) string {
	return strings.TrimPrefix(path, r.tree.root+string(filepath.Separator))
}
