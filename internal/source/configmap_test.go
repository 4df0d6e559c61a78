package source

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

const manifest = "name: app"

func keys(data files) map[string][]byte { return ConfigMapFiles(data, nil) }

func items(keysAndPaths ...string) (layout ConfigMapLayout) {
	for i := 0; i < len(keysAndPaths); i += 2 {
		layout.Items = append(layout.Items, ConfigMapItem{Key: keysAndPaths[i], Path: keysAndPaths[i+1]})
	}
	return layout
}

func TestConfigMapRevisionFollowsContentAndLayout(t *testing.T) {
	data := keys(files{"a": "1", "b": "2"})
	executable := items("a", "x", "b", "y")
	executable.Items[0].Mode = new(int32(0o755))
	distinct := map[string]bool{}
	for _, revision := range []string{
		ConfigMapRevision(data, ConfigMapLayout{}),
		ConfigMapRevision(keys(files{"a": "12", "b": ""}), ConfigMapLayout{}),
		ConfigMapRevision(keys(files{"a": "1", "c": "2"}), ConfigMapLayout{}),
		ConfigMapRevision(data, ConfigMapLayout{ArchiveKey: "a"}),
		ConfigMapRevision(data, items("a", "x", "b", "y")),
		ConfigMapRevision(data, items("a", "y", "b", "x")),
		ConfigMapRevision(data, executable),
	} {
		assert.Regexp(t, digestPattern, revision)
		distinct[revision] = true
	}
	assert.Len(t, distinct, 7)

	mixed := ConfigMapFiles(files{"a": "1"}, map[string][]byte{"b": []byte("2")})
	assert.Equal(t, ConfigMapRevision(data, items("a", "x", "b", "y")), ConfigMapRevision(mixed, items("b", "y", "a", "./x")))
	// Stacks record revisions, so a change here would redeploy every one of them.
	assert.Equal(t, "sha256:401f889b6f394a2242e71780e4583ac18b5931836ea7c30c439c7fdc194e5bfc", ConfigMapRevision(data, executable))
}

func TestConfigMapLayouts(t *testing.T) {
	archive := func(content files) string { return string(sourcetest.TarGz(t, content)) }
	placed := items("p", "app/Pulumi.yaml", "s", "bin/run.sh")
	placed.Items[1].Mode = new(int32(0o755))
	for name, test := range map[string]struct {
		data   files
		layout ConfigMapLayout
		dir    string
		want   files
	}{
		"a key is a file": {data: files{"__main__.py": "", ".hidden": "\xff"}, want: files{"__main__.py": "", ".hidden": "\xff"}},
		"items select and place": {
			data: files{"p": manifest, "s": "#!/bin/sh", "other": ""}, layout: placed, dir: "app",
			want: files{"app/Pulumi.yaml": manifest, "bin/run.sh": "#!/bin/sh"},
		},
		"a zip": {data: files{"a": string(sourcetest.Zip(t, project))}, layout: ConfigMapLayout{ArchiveKey: "a"}, dir: "bucket", want: project},
		"a packed archive needs no option, and outdates other keys": {data: files{PackedKey: archive(project), "empty": "stale", "old.go": ""}, dir: "bucket", want: project},
		"keys go over an archive, inside its top folder": {
			data:   files{"a": archive(files{"top/Pulumi.yaml": "old", "top/x": sourcetest.Symlink("Pulumi.yaml")}), "Pulumi.yaml": manifest, "x": "x"},
			layout: ConfigMapLayout{ArchiveKey: "a"}, want: files{"Pulumi.yaml": manifest, "x": "x"},
		},
		"dir may name the top folder": {
			data: files{"a": archive(files{"top/Pulumi.yaml": manifest})}, layout: ConfigMapLayout{ArchiveKey: "a"}, dir: "top",
			want: files{"top/Pulumi.yaml": manifest},
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, CheckConfigMap(keys(test.data), test.layout, test.dir))
			workspace := Workspace{Root: t.TempDir(), Dir: test.dir}
			require.NoError(t, workspace.WriteConfigMap(t.Context(), keys(test.data), test.layout))
			assert.Equal(t, test.want, readFiles(t, workspace.Root))
		})
	}
}

func TestCheckConfigMapNamesTheFault(t *testing.T) {
	program := files{"Pulumi.yaml": manifest, "util.py": ""}
	archived := ConfigMapLayout{ArchiveKey: "a"}
	decimalMode := items("Pulumi.yaml", "Pulumi.yaml")
	decimalMode.Items[0].Mode = new(int32(755))
	for want, test := range map[string]struct {
		data   files
		layout ConfigMapLayout
		dir    string
	}{
		"it is empty": {},
		`no key "utils.py", which items names; it has util.py, Pulumi.yaml`: {program, items("utils.py", "x"), ""},
		`no key "a", which archiveKey names`:                                {program, archived, ""},
		`"../x" of the item "util.py" leaves`:                               {program, items("util.py", "../x"), ""},
		`"/x" of the item "util.py" leaves`:                                 {program, items("util.py", "/x"), ""},
		"has no path":                                                       {program, items("util.py", ""), ""},
		"the mode 755":                                                      {program, decimalMode, ""},
		`both have the path "x"`:                                            {program, items("util.py", "x", "Pulumi.yaml", "./x"), ""},
		`"x" is a file, and also a folder`:                                  {program, items("util.py", "x", "Pulumi.yaml", "x/y/z"), ""},
		`the subfolder "../up" leaves`:                                      {program, ConfigMapLayout{}, "../up"},
		`no program in the folder "app"; set dir to one that has: .`:        {program, ConfigMapLayout{}, "app"},
		"among its files (pulumi.yaml)":                                     {data: files{"pulumi.yaml": manifest}},
		"if the program is in app.zip, name that key as archiveKey":         {data: files{"app.zip": ""}},
		`the key "a": it is not an intact`:                                  {files{"a": "text"}, archived, ""},
		`the entry "../Pulumi.yaml" leaves`:                                 {files{"a": string(sourcetest.Tar(t, files{"../Pulumi.yaml": ""}))}, archived, ""},
	} {
		assert.ErrorContains(t, CheckConfigMap(keys(test.data), test.layout, test.dir), want)
	}
}

func TestConfigMapItemKeepsItsExactMode(t *testing.T) {
	layout := items("Pulumi.yaml", "Pulumi.yaml")
	layout.Items[0].Mode = new(int32(0o400))
	workspace := Workspace{Root: t.TempDir()}
	require.NoError(t, workspace.WriteConfigMap(t.Context(), keys(files{"Pulumi.yaml": manifest}), layout))
	info, err := os.Stat(filepath.Join(workspace.Root, "Pulumi.yaml"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o400), info.Mode())
}

func TestConfigMapReferences(t *testing.T) {
	for text, want := range map[string]string{
		"configmap://team/app/":                            "configmap://team/app",
		"configmap://team/app//a/b?context=x&archiveKey=k": "configmap://team/app//a/b?archiveKey=k&context=x",
		"configmap://team/app?items=a,b:c/d&items=e:f:755": "configmap://team/app?items=a:a,b:c/d,e:f:755",
	} {
		assert.Equal(t, want, mustParse(t, text).String())
		assert.Equal(t, mustParse(t, text), mustParse(t, want))
	}
	for text, want := range map[string]string{
		"configmap://team/app/sub":             "then any //subfolder",
		"configmap://Team/app":                 "lower case",
		"configmap://team/app?key=x":           `no option "key"`,
		"configmap://team/app?items=a:b:9":     `the item "a:b:9" is malformed`,
		"configmap://team/app//../x?context=c": "leaves the source",
	} {
		_, err := Parse(text, "")
		assert.ErrorContains(t, err, want)
	}
}

func TestFetchConfigMap(t *testing.T) {
	cluster, store := sourcetest.ServeCluster(t), newStore(t)
	sourcetest.Setenv(t, cluster.Env)
	archive := map[string][]byte{"a": sourcetest.TarGz(t, project)}
	address := cluster.Put("team/app-7hk2m9c4bt", files{"note": "1"}, archive) + "//bucket?archiveKey=a"

	first := mustFetch(t, store, address, "")
	assert.Equal(t, "name: bucket", readFiles(t, first.Path())["Pulumi.yaml"])
	assert.Equal(t, "configmap://team/app//bucket", first.Identity, "kustomize's suffix is a version")

	cluster.Put("team/app-7hk2m9c4bt", files{"note": "2"}, archive)
	second := mustFetch(t, store, address, "")
	assert.NotEqual(t, first.Revision, second.Revision)
	assert.Equal(t, "2", readFiles(t, second.Root)["note"])
	assert.Contains(t, refusal(t, newStore(t), address, first.Revision), "it has been edited since")

	assert.Contains(t, refusal(t, store, "configmap://team/other", ""), "the namespace team has no such ConfigMap")
	assert.Contains(t, refusal(t, store, "configmap://forbidden/app", ""), "kubectl create role read-app -n forbidden")
	assert.Contains(t, refusal(t, store, address+"&context=other", ""), `context "other" does not exist`)

	cluster.Close()
	assert.Equal(t, first, mustFetch(t, store, address, first.Revision))
}

func TestFetchConfigMapWithNoCluster(t *testing.T) {
	assert.Contains(t, refusal(t, newStore(t), "configmap://team/app", ""), "set KUBECONFIG")
}
