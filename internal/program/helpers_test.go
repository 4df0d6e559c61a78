package program

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/stretchr/testify/require"
)

// files maps paths to content. Content that starts with linkTo is a symbolic link.
type files map[string]string

const (
	linkTo           = "-> "
	templateManifest = "name: ${PROJECT}\ndescription: ${DESCRIPTION}\nruntime: nodejs\n"
	plainManifest    = "name: app\nruntime: nodejs\n"
)

func (f files) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	f.writeIn(t, dir)
	return dir
}

func (f files) writeIn(t *testing.T, dir string) {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, linkTo); isLink {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

func readFiles(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if entry.Type() == fs.ModeSymlink {
			target, err := os.Readlink(filepath.Join(dir, name))
			found[name] = linkTo + target
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(content)
		return err
	}))
	return found
}

func load(t *testing.T, source files, opts Options) *Program {
	t.Helper()
	p, err := Load(source.write(t), opts)
	require.NoError(t, err)
	return p
}

func loadManifest(t *testing.T, manifest string) *Program {
	t.Helper()
	return load(t, files{"Pulumi.yaml": manifest}, Options{FallbackName: "app"})
}

func render(t *testing.T, p *Program) string {
	t.Helper()
	dst := filepath.Join(t.TempDir(), "work")
	require.NoError(t, p.Render(p.Dir, dst))
	return dst
}

// values is a Config with its keys as text.
type values map[string]Value

func (v values) config() Config {
	cfg := Config{}
	for key, value := range v {
		cfg[config.MustParseKey(key)] = value
	}
	return cfg
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

// awkwardScalars maps YAML that a parser would respell to the text it stands for.
var awkwardScalars = map[string]string{
	"007": "007", "1e3": "1e3", "no": "no", "0x1F": "0x1F", "1.10": "1.10", "1_000": "1_000", ".inf": ".inf",
	"2024-01-02": "2024-01-02", "123456789012345678901234567890": "123456789012345678901234567890",
	`'say "hi"'`: `say "hi"`, `"a\nb\n"`: "a\nb\n", "Zoë 東京 🙂": "Zoë 東京 🙂", `""`: "", `"<a&b>"`: "<a&b>",
}
