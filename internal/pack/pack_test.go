package pack

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

type files = sourcetest.Files

var target = Target{Name: "app"}

func write(t *testing.T, content files) string { return sourcetest.WriteFiles(t, t.TempDir(), content) }

func mustPack(t *testing.T, dir string) (Packed, configMap) {
	t.Helper()
	packed, err := Folder(dir, target)
	require.NoError(t, err)
	var object configMap
	require.NoError(t, yaml.UnmarshalStrict(packed.Manifest, &object))
	return packed, object
}

// unpacked gives the files that a run of the ConfigMap would see, with no layout given.
func unpacked(t *testing.T, object configMap) files {
	t.Helper()
	root := t.TempDir()
	keys := source.ConfigMapFiles(object.Data, object.BinaryData)
	require.NoError(t, source.Workspace{Root: root}.WriteConfigMap(t.Context(), keys, source.ConfigMapLayout{}))
	found := files{}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if to, err := os.Readlink(filepath.Join(root, name)); err == nil {
			found[name] = sourcetest.Symlink(to)
			return nil
		}
		content, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		found[name] = string(content)
		assert.Equal(t, strings.HasPrefix(found[name], "#!"), info.Mode()&0o100 != 0, "executable bit of %s", name)
		return nil
	}))
	return found
}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

func TestAFlatProgramStaysReadable(t *testing.T) {
	packed, err := Folder(write(t, files{"Pulumi.yaml": "name: app\nruntime: yaml\n", "logo.png": "\x89PNG"}), Target{Name: "app", Namespace: "team"})
	require.NoError(t, err)
	assert.Empty(t, packed.Notes)
	assert.Equal(t, `apiVersion: v1
binaryData:
  logo.png: iVBORw==
  stackyard-program.tar.gz: ""
data:
  Pulumi.yaml: |
    name: app
    runtime: yaml
kind: ConfigMap
metadata:
  name: app
  namespace: team
`, string(packed.Manifest))
}

func TestAnyTextSurvives(t *testing.T) {
	dir := write(t, files{"Pulumi.yaml": "", "yes": "no", "1e3": "0x10", "null": "~"})
	awkward := rapid.StringOf(rapid.SampledFrom([]rune(" \t\r\n#:-'\"\\<a😀\u0085\u00a0\u2028\ufeff\ufffd\x7f")))
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.OneOf(rapid.String(), awkward).Draw(r, "text")
		require.NoError(r, os.WriteFile(filepath.Join(dir, "text"), []byte(text), 0o644))
		_, object := mustPack(t, dir)
		require.Equal(r, source.ConfigMapFiles(files{"Pulumi.yaml": "", "yes": "no", "1e3": "0x10", "null": "~", "text": text, source.PackedKey: ""}, nil),
			source.ConfigMapFiles(object.Data, object.BinaryData))
	})
}

func TestWhatKeysCannotSayGoesInAnArchive(t *testing.T) {
	for name, content := range (files{
		"lib/util.py": "", "run.sh": "#!/bin/sh", "größe 1.txt": "", "link": sourcetest.Symlink("Pulumi.yaml"),
		"large.txt": strings.Repeat("x", 2<<20), source.PackedKey: "",
	}) {
		program := files{"Pulumi.yaml": "name: app", name: content}
		_, object := mustPack(t, write(t, program))
		assert.Empty(t, object.Data, name)
		assert.True(t, assert.ObjectsAreEqual(program, unpacked(t, object)), name)
	}
}

func TestPackingIsRepeatable(t *testing.T) {
	program := files{"Pulumi.yaml": "name: app", "lib/util.py": "", "run.sh": "#!/bin/sh"}
	first, _ := mustPack(t, write(t, program))
	other := sourcetest.WriteFiles(t, write(t, program), files{"old/__pycache__/x.pyc": "", ".DS_Store": ""})
	require.NoError(t, os.Chmod(filepath.Join(other, "run.sh"), 0o700))
	require.NoError(t, os.Chtimes(filepath.Join(other, "Pulumi.yaml"), time.Time{}, time.Unix(1e9, 0)))
	second, _ := mustPack(t, other)
	assert.Equal(t, first, second)
}

func TestWhatIsLeftOut(t *testing.T) {
	kept := files{
		"Pulumi.yaml": "", "Pulumi.dev.yaml": "", ".pulumiignore": "!wanted.log\r\n/docs\r\n", "wanted.log": "",
		"lib/.gitignore": "# generated\nout/", "lib/docs": "", "out/x": "",
	}
	repository := write(t, files{".git/HEAD": "", ".gitignore": "*.log\nbuild\n", "build/Pulumi.yaml": ""})
	dir := sourcetest.WriteFiles(t, sourcetest.WriteFiles(t, filepath.Join(repository, "app"), kept), files{
		".pulumi/stacks/dev.json": "", ".env": "", ".env.local": "", "node_modules/x/index.js": "", "tools/pyvenv.cfg": "", "debug.log": "", "docs/x": "", "lib/out/x": "",
	})
	packed, object := mustPack(t, dir)
	assert.Equal(t, kept, unpacked(t, object))
	assert.Equal(t, []string{"left out .env, .env.local, .pulumi, debug.log, docs, lib/out, node_modules, tools"}, packed.Notes)

	_, object = mustPack(t, filepath.Join(repository, "build"))
	assert.Contains(t, object.Data, "Pulumi.yaml", "a folder that is itself ignored can still be packed")
}

func TestSizeLimitsAreExplained(t *testing.T) {
	packed, _ := mustPack(t, write(t, files{"Pulumi.yaml": "", "model.bin": noise(200 << 10)}))
	assert.Contains(t, strings.Join(packed.Notes, "\n"), "kubectl apply --server-side")

	_, err := Folder(write(t, files{"Pulumi.yaml": "", "data/model.bin": noise(2 << 20)}), target)
	assert.ErrorContains(t, err, "a ConfigMap holds at most 1 MiB; its largest files are data/model.bin (2.0 MiB)")
}

func TestRefusals(t *testing.T) {
	for want, dir := range map[string]string{
		"is not a folder":                  filepath.Join(t.TempDir(), "none"),
		"no Pulumi.yaml":                   write(t, files{"Pulumi.yaml": "", ".gitignore": "*.yaml"}),
		"the link shared points to ../x":   write(t, files{"Pulumi.yaml": "", "shared": sourcetest.Symlink("../x")}),
		"the link up points to here/..":    write(t, files{"Pulumi.yaml": "", "here": sourcetest.Symlink("."), "up": sourcetest.Symlink("here/..")}),
		"the link loop cannot be followed": write(t, files{"Pulumi.yaml": "", "loop": sourcetest.Symlink("loop")}),
	} {
		_, err := Folder(dir, target)
		assert.ErrorContains(t, err, want)
	}
	for want, bad := range map[string]Target{"--name": {}, "cannot name a ConfigMap": {Name: "My_App"}, "cannot name a namespace": {"app", "a.b"}} {
		assert.ErrorContains(t, bad.Check(), want)
	}
}
