package program

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRenderCopiesTheTree(t *testing.T) {
	unchanged := files{
		"shared/a.txt":                   "${PROJECT}",
		"app/logo.png":                   "\x00${PROJECT}",
		"app/db/Pulumi.yaml":             templateManifest,
		"app/db/${PROJECT}.txt":          "${PROJECT}",
		"app/fn/package.json":            "{}",
		"app/fn/node_modules/x/index.js": "`${PROJECT}`",
		"app/venv/notes.md":              "not an environment",
		"app/shared":                     linkTo + "../shared",
		"app/dangling":                   linkTo + "bin/later",
	}
	root := unchanged.write(t)
	files{
		"app/Pulumi.yml":                          strings.Replace(templateManifest, "${DESCRIPTION}", "A site", 1),
		"app/package.json":                        `{"name": "${PROJECT}"}`,
		"app/${PROJECT}/${PROJECT}${DESCRIPTION}": "${DESCRIPTION}",
		"app/alias":                               linkTo + "${PROJECT}",
		"app/absolute":                            linkTo + filepath.Join(root, "shared/a.txt"),
		".git/HEAD":                               "",
		"app/.pulumi.template.yaml":               "",
		"app/node_modules/x/index.js":             "",
		"app/.venv/pyvenv.cfg":                    "",
		"app/.venv/bin/python":                    linkTo + t.TempDir(),
		"app/__pycache__/a.pyc":                   "",
	}.writeIn(t, root)
	before := readFiles(t, root)

	p, err := Load(filepath.Join(root, "app"), Options{Name: "web"})
	require.NoError(t, err)
	dst := filepath.Join(t.TempDir(), "work")
	require.NoError(t, p.Render(root, dst))

	want := unchanged
	want["app/Pulumi.yaml"] = "name: web\ndescription: A site\nruntime: nodejs\n"
	want["app/package.json"] = `{"name": "web"}`
	want["app/web/web"] = "A site"
	want["app/alias"] = linkTo + "web"
	want["app/absolute"] = linkTo + "../shared/a.txt"
	assert.Equal(t, want, readFiles(t, dst))
	assert.Equal(t, before, readFiles(t, root))
}

func TestRenderedManifestLoadsInPulumi(t *testing.T) {
	for name, source := range map[string]files{
		"none": {"Main.yaml": "outputs: {}"},
		"JSON": {"Pulumi.json": `{"name": "${PROJECT}", "outputs": {"a": 1.0}, "config": {"n": {"default": 0.5}}}`},
		"our own spellings": {"Pulumi.yaml": byteOrderMark + `name: ${PROJECT}
template: {config: {zones: {default: [a]}}}
config:
  ratio: {type: Number}
  names: {type: List<String>, secure: true, default: [1]}
  bare:
outputs: {}
`},
	} {
		t.Run(name, func(t *testing.T) {
			project, err := workspace.LoadProject(filepath.Join(render(t, load(t, source, Options{Name: "007"})), "Pulumi.yaml"))
			require.NoError(t, err)
			assert.Equal(t, "007", project.Name.String())
			assert.Equal(t, "yaml", project.Runtime.Name())
		})
	}
}

func TestRenderKeepsTagsAndBody(t *testing.T) {
	p := loadManifest(t, `name: ${PROJECT}
template: {description: x}
config:
  pulumi:tags: {value: {team: web}}
outputs:
  text: >
    one
      two
    three
`)
	project, err := workspace.LoadProject(filepath.Join(render(t, p), "Pulumi.yaml"))
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"team": "web"}, project.Config["pulumi:tags"].Value)
	assert.Equal(t, map[string]any{"text": "one\n  two\nthree\n"}, project.AdditionalKeys["outputs"])
}

func TestRenderKeepsModes(t *testing.T) {
	p := load(t, files{"Pulumi.yaml": templateManifest, "run.sh": "${PROJECT}"}, Options{})
	dst := render(t, p)
	for source, want := range map[os.FileMode]os.FileMode{0o755: 0o755, 0o600: 0o600, 0o444: 0o644} {
		require.NoError(t, os.Chmod(filepath.Join(p.Dir, "run.sh"), source))
		require.NoError(t, p.Render(p.Dir, dst))
		info, err := os.Stat(filepath.Join(dst, "run.sh"))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode())
	}
}

func TestRenderRefusals(t *testing.T) {
	tests := []struct {
		name, want string
		source     files
	}{
		{"absolute link", "link a points to", files{"a": linkTo + t.TempDir()}},
		{"relative link", "link sub/a points to ../.., outside", files{"sub/a": linkTo + "../.."}},
		{"dangling link", "link a points to ../missing, outside", files{"a": linkTo + "../missing"}},
		{"link through a link", "link b points to a/.., outside", files{"a": linkTo + ".", "b": linkTo + "a/.."}},
		{"link loop", "cannot follow the symbolic link a", files{"a": linkTo + "a"}},
		{"collision", "${PROJECT}.txt and web.txt would both become", files{"web.txt": "", "${PROJECT}.txt": ""}},
		{"no name", "has no name once rendered", files{"..${DESCRIPTION}/a": ""}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			tt.source["Pulumi.yaml"] = templateManifest
			p := load(t, tt.source, Options{Name: "web"})
			dst := filepath.Join(t.TempDir(), "work")
			require.ErrorContains(t, p.Render(p.Dir, dst), tt.want)
			assert.NoDirExists(t, dst)
		})
	}
}

func TestRenderChecksItsFolders(t *testing.T) {
	p := loadManifest(t, plainManifest)
	require.ErrorContains(t, p.Render(t.TempDir(), t.TempDir()), "is not inside its source")
	require.ErrorContains(t, p.Render(p.Dir, p.Dir), "choose another work folder")

	inside := filepath.Join(p.Dir, "work")
	for range 2 {
		require.NoError(t, p.Render(p.Dir, inside))
		assert.Equal(t, files{"Pulumi.yaml": plainManifest}, readFiles(t, inside))
	}
}
