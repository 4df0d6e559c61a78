package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// PackedKey is the key of the archive that `stackyard pack` writes. Unless ArchiveKey names another, that archive is
// the whole program, and only keys listed in Items are added to it.
const PackedKey = "stackyard-program.tar.gz"

const adviceSubfolders = "`kubectl create configmap --from-file` skips subfolders, and `stackyard pack` keeps them"

// ConfigMapLayout says how a ConfigMap's keys become files. By default each is a file at the top.
type ConfigMapLayout struct {
	// Items, if there are any, are the only keys that become files, as in a volume.
	Items []ConfigMapItem `json:"items,omitempty"`
	// ArchiveKey names a tar.gz, tar or zip archive to unpack first. Other keys are written over it.
	ArchiveKey string `json:"archiveKey,omitempty"`
}

// ConfigMapItem puts one key at a slash-separated path.
type ConfigMapItem struct {
	Key  string `json:"key"`
	Path string `json:"path"`
	// Mode is the file's permission bits; nil means 0644.
	Mode *int32 `json:"mode,omitempty"`
}

// ConfigMapFiles joins a ConfigMap's data and binaryData.
func ConfigMapFiles(data map[string]string, binary map[string][]byte) map[string][]byte {
	files := make(map[string][]byte, len(data)+len(binary))
	maps.Copy(files, binary)
	for key, text := range data {
		files[key] = []byte(text)
	}
	return files
}

// ConfigMapRevision is "sha256:<hex>" of the keys, their bytes and the layout, in any order.
func ConfigMapRevision(files map[string][]byte, layout ConfigMapLayout) string {
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(files)) {
		_, _ = fmt.Fprintf(hash, "key %q %x\n", key, sha256.Sum256(files[key]))
	}
	var items []string
	for _, item := range layout.Items {
		items = append(items, fmt.Sprintf("item %q %q %o\n", item.Key, path.Clean(item.Path), item.mode()))
	}
	slices.Sort(items)
	_, _ = fmt.Fprintf(hash, "%sarchive %q\n", strings.Join(items, ""), layout.ArchiveKey)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// CheckConfigMap returns an error unless the files, in this layout, have a program in the folder dir. It writes
// nothing. The error's message is meant to follow "ConfigMap NAME: ".
func CheckConfigMap(files map[string][]byte, layout ConfigMapLayout, dir string) error {
	_, err := arrangeConfigMap(context.Background(), files, layout, dir, archive.Limits{}.WithDefaults())
	return err
}

// KeysHiddenByPack lists the keys that do not count because a packed archive is the whole program.
func KeysHiddenByPack(files map[string][]byte, layout ConfigMapLayout) []string {
	if tree := newConfigMapTree(files, layout); tree.archiveKey != PackedKey || len(tree.items) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(key string) bool { return key == PackedKey })
}

func (i ConfigMapItem) mode() int32 {
	if i.Mode == nil {
		return 0o644
	}
	return *i.Mode
}

// configMapTree is a ConfigMap with its layout worked out and checked.
type configMapTree struct {
	files      map[string][]byte
	items      []ConfigMapItem
	archiveKey string // "" for none
	wrapper    string // the archive's lone top folder, if that is to be the root
}

func arrangeConfigMap(ctx context.Context, files map[string][]byte, layout ConfigMapLayout, dir string, limits archive.Limits) (configMapTree, error) {
	dir, err := cleanSubfolder(dir)
	if err != nil {
		return configMapTree{}, err
	}
	if len(files) == 0 {
		return configMapTree{}, errors.New("it is empty; put the program's files in it: " + adviceSubfolders)
	}
	tree := newConfigMapTree(files, layout)
	var names []string
	if tree.archiveKey != "" {
		if names, err = tree.readArchive(ctx, dir, limits); err != nil {
			return configMapTree{}, err
		}
	}
	placed, err := tree.itemPaths()
	if err != nil {
		return configMapTree{}, err
	}
	return tree, requireProgram(append(names, placed...), dir)
}

func newConfigMapTree(files map[string][]byte, layout ConfigMapLayout) configMapTree {
	packed := len(files[PackedKey]) > 0
	if !packed {
		files = maps.Clone(files)
		delete(files, PackedKey)
	}
	tree := configMapTree{files: files, items: layout.Items, archiveKey: layout.ArchiveKey}
	if packed && layout.ArchiveKey == "" && !slices.ContainsFunc(layout.Items, func(item ConfigMapItem) bool { return item.Key == PackedKey }) {
		// A packed ConfigMap that is applied over one from `kubectl create` keeps the old keys, which must be ignored.
		tree.archiveKey = PackedKey
		return tree
	}
	if len(tree.items) > 0 {
		return tree
	}
	for _, key := range slices.Sorted(maps.Keys(files)) {
		if key != tree.archiveKey {
			tree.items = append(tree.items, ConfigMapItem{Key: key, Path: key})
		}
	}
	return tree
}

func (t *configMapTree) requireKey(key, namedBy string) error {
	if _, ok := t.files[key]; ok {
		return nil
	}
	return fmt.Errorf("it has no key %q, which %s names; it has %s", key, namedBy, suggest.Among(key, slices.Sorted(maps.Keys(t.files))))
}

// readArchive gives the paths of the archive's files, and decides whether to enter its top folder.
func (t *configMapTree) readArchive(ctx context.Context, dir string, limits archive.Limits) ([]string, error) {
	if err := t.requireKey(t.archiveKey, "archiveKey"); err != nil {
		return nil, err
	}
	names, err := archive.List(ctx, t.files[t.archiveKey], limits)
	if err != nil {
		return nil, fmt.Errorf("the key %q: %w", t.archiveKey, err)
	}
	if len(names) == 0 || t.archiveKey == PackedKey {
		return names, nil
	}
	top, _, _ := strings.Cut(names[0], "/")
	inner := make([]string, len(names))
	for i, name := range names {
		var wrapped bool
		if inner[i], wrapped = strings.CutPrefix(name, top+"/"); !wrapped {
			return names, nil
		}
	}
	// The subfolder may be spelt with the top folder, too.
	if isWithin(dir, top) && !slices.ContainsFunc(inner, func(name string) bool { return isWithin(name, dir) }) {
		return names, nil
	}
	t.wrapper = top
	return inner, nil
}

// itemPaths checks the items and gives their clean paths.
func (t *configMapTree) itemPaths() ([]string, error) {
	keyAt := map[string]string{}
	for _, item := range t.items {
		if err := t.requireKey(item.Key, "items"); err != nil {
			return nil, err
		}
		name := path.Clean(item.Path)
		switch {
		case name == ".":
			return nil, fmt.Errorf("the item %q has no path; give one such as lib/util.py", item.Key)
		case !filepath.IsLocal(filepath.FromSlash(name)):
			return nil, fmt.Errorf("the path %q of the item %q leaves the source's root; give a relative path that stays inside", item.Path, item.Key)
		case item.mode()&^0o777 != 0:
			return nil, fmt.Errorf("the mode %d of the item %q is out of range; write 0755 in YAML, or 493 in JSON", item.mode(), item.Key)
		case keyAt[name] != "":
			return nil, fmt.Errorf("the items %q and %q both have the path %q; give each its own", keyAt[name], item.Key, name)
		}
		keyAt[name] = item.Key
	}
	names := slices.Sorted(maps.Keys(keyAt))
	for _, name := range names {
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			if keyAt[folder] != "" {
				return nil, fmt.Errorf("the path %q is a file, and also a folder of %q; change one", folder, name)
			}
		}
	}
	return names, nil
}

// requireProgram checks that one of the files marks dir as a program.
func requireProgram(names []string, dir string) error {
	dir = cmp.Or(dir, ".")
	var elsewhere []string
	for _, name := range names {
		if program.IsMarker(path.Base(name)) {
			elsewhere = append(elsewhere, path.Dir(name))
		}
	}
	slices.Sort(elsewhere)
	packed := slices.IndexFunc(names, func(name string) bool { return hasArchiveExtension(name) && path.Dir(name) == "." })
	switch {
	case slices.Contains(elsewhere, dir):
		return nil
	case len(elsewhere) > 0:
		return fmt.Errorf("it has no program in the folder %q; set dir to one that has: %s", dir, suggest.Among(dir, slices.Compact(elsewhere)))
	case packed >= 0:
		return fmt.Errorf("it has no Pulumi.yaml or other sign of a program; if the program is in %s, name that key as archiveKey", names[packed])
	}
	return fmt.Errorf("it has no Pulumi.yaml or other sign of a program among its files (%s); add one, under exactly that name: %s",
		suggest.Among("pulumi", names), adviceSubfolders)
}

// write creates the folder scratch, and gives the root of the files inside it.
func (t *configMapTree) write(ctx context.Context, scratch string, limits archive.Limits) (root string, err error) {
	err = archive.Unpack(ctx, scratch, limits, t.wrapper != "", func(u *archive.Unpacker) error {
		if packed := t.files[t.archiveKey]; t.archiveKey != "" {
			if err := u.Archive(bytes.NewReader(packed), int64(len(packed))); err != nil {
				return fmt.Errorf("the key %q: %w", t.archiveKey, err)
			}
		}
		for _, item := range t.items {
			name, content := path.Join(t.wrapper, item.Path), t.files[item.Key]
			if err := u.Overwrite(name, fs.FileMode(item.mode()), int64(len(content)), bytes.NewReader(content)); err != nil {
				return err
			}
		}
		return nil
	})
	return filepath.Join(scratch, t.wrapper), err
}

// writeAs creates the folder root with the files in it, by way of a temporary folder next to it.
func (t *configMapTree) writeAs(ctx context.Context, root string, limits archive.Limits) error {
	scratch := root + ".partial"
	defer func() { _ = os.RemoveAll(scratch) }()
	written, err := t.write(ctx, scratch, limits)
	if err != nil {
		return err
	}
	return os.Rename(written, root)
}
