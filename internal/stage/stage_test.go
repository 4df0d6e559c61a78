package stage

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

type files = sourcetest.Files

var tree = files{"app/Pulumi.yaml": "name: app", "shared/note": "hello"}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(content)
}

// mount lays keys out as the kubelet does.
func mount(t *testing.T, keys files) string {
	volume := files{"..data": sourcetest.Symlink("..2026_01_01")}
	for key, content := range keys {
		volume["..2026_01_01/"+key], volume[key] = content, sourcetest.Symlink("..data/"+key)
	}
	return sourcetest.WriteFiles(t, t.TempDir(), volume)
}

func TestEverySourceBecomesAWorkspace(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	commit := repo.Commit(tree)
	repo.Commit(files{"shared/note": "too new"})
	artifact := sourcetest.TarGz(t, tree)
	flux := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(artifact) }))
	defer flux.Close()

	for name, request := range map[string]Request{
		"items": {ConfigMap: &ConfigMap{
			Path:   mount(t, files{"p": "name: app", "n": "hello"}),
			Layout: source.ConfigMapLayout{Items: []source.ConfigMapItem{{Key: "p", Path: "app/Pulumi.yaml"}, {Key: "n", Path: "shared/note"}}},
		}},
		"packed": {ConfigMap: &ConfigMap{Path: mount(t, files{source.PackedKey: string(artifact)})}},
		"git":    {Git: &Git{URL: repo.ServeOverHTTP("token").URL, Commit: commit, Credentials: git.Credentials{Password: "token"}}},
		"flux":   {Flux: &Flux{URL: flux.URL, Digest: sourcetest.Digest(artifact)}},
		"files":  {Files: tree},
	} {
		t.Run(name, func(t *testing.T) {
			share := sourcetest.WriteFiles(t, t.TempDir(), files{"source/kept": "", "source/app/stale": ""})
			request.Dir, request.Link = "app", filepath.Join(share, "workspace")
			encoded, err := json.Marshal(request)
			require.NoError(t, err)
			request, err := ReadRequest(filepath.Join(sourcetest.WriteFiles(t, t.TempDir(), files{"plan": string(encoded)}), "plan"))
			require.NoError(t, err)

			for range 2 { // an init container may be run again
				warnings, err := Run(t.Context(), request, filepath.Join(share, "source"))
				require.NoError(t, err)
				assert.Empty(t, warnings)
			}
			assert.Equal(t, "hello", read(t, request.Link+"/../shared/note"))
			info, err := os.Lstat(filepath.Join(request.Link, "Pulumi.yaml"))
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o600), info.Mode()&^0o077, "a writable file, not a link into the volume")
			assert.NoFileExists(t, filepath.Join(request.Link, "stale"))
			entries, err := os.ReadDir(filepath.Join(share, "source"))
			require.NoError(t, err)
			assert.Len(t, entries, 3, "app, kept and shared")
		})
	}
}

func TestBadPlans(t *testing.T) {
	for want, request := range map[string]Request{
		"exactly one of":                       {Files: tree, Flux: &Flux{}},
		"needs exactly one":                    {},
		`no folder "apps"; it has app, shared`: {Files: tree, Dir: "apps"},
		"leaves the source's root":             {Files: files{"../x": ""}},
		"not mounted":                          {ConfigMap: &ConfigMap{Path: filepath.Join(t.TempDir(), "none")}},
		"the ConfigMap: it is empty":           {ConfigMap: &ConfigMap{Path: mount(t, nil)}},
		"not on a git server":                  {Git: &Git{URL: t.TempDir()}},
	} {
		_, err := Run(t.Context(), request, t.TempDir())
		assert.ErrorContains(t, err, want)
	}
}

func TestAnExpiredArtifactIsToldApart(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	_, err := Run(t.Context(), Request{Flux: &Flux{URL: server.URL, Digest: sourcetest.Digest(nil)}}, t.TempDir())
	assert.ErrorIs(t, err, source.ErrArtifactGone)
}

func TestReportFailure(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	ReportFailure(log, errors.New("no"))
	assert.NoFileExists(t, log)

	require.NoError(t, os.WriteFile(log, nil, 0o600))
	ReportFailure(log, errors.New("cause"+strings.Repeat("é", 3000)))
	assert.Equal(t, "cause"+strings.Repeat("é", 2045), read(t, log))
}

func TestCopySelf(t *testing.T) {
	own, err := os.Executable()
	require.NoError(t, err)
	copied := filepath.Join(t.TempDir(), "bin", "stackyard")
	require.NoError(t, CopySelf(copied))
	assert.Equal(t, sourcetest.Digest([]byte(read(t, own))), sourcetest.Digest([]byte(read(t, copied))))
	info, err := os.Stat(copied)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o755), info.Mode())
}

func TestLoadEnvFile(t *testing.T) {
	dir := sourcetest.WriteFiles(t, t.TempDir(), files{
		"good": "# from an init container\nFIRST=new\nexport SECOND=\"two\nlines\"\n", "bad": "FIRST=\"s3cret",
	})
	sourcetest.Setenv(t, []string{"FIRST=old", "SECOND=", "PULUMI_ENV=" + filepath.Join(dir, "none")})
	require.NoError(t, LoadEnvFile())

	t.Setenv("PULUMI_ENV", filepath.Join(dir, "good"))
	require.NoError(t, LoadEnvFile())
	assert.Equal(t, []string{"new", "two\nlines"}, []string{os.Getenv("FIRST"), os.Getenv("SECOND")})

	t.Setenv("PULUMI_ENV", filepath.Join(dir, "bad"))
	err := LoadEnvFile()
	require.ErrorContains(t, err, "is malformed")
	assert.NotContains(t, err.Error(), "s3cret")
}

func TestAnOptionalSourceThatFailsLeavesNoLink(t *testing.T) {
	link := filepath.Join(t.TempDir(), "workspace")
	request := Request{ConfigMap: &ConfigMap{Path: mount(t, files{"note": "no program"})}, Link: link, Optional: true}

	warnings, err := Run(t.Context(), request, t.TempDir())

	require.NoError(t, err)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "no Pulumi.yaml")
	assert.NoFileExists(t, link)
}
