package cli_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// release is a tree whose program, in app, reads a file from beside its folder.
func release(word string) files {
	return files{"shared/word": word, "app/Pulumi.yaml": saying("{fn::readFile: ../shared/word}")["Pulumi.yaml"]}
}

func TestMovedBranchIsPickedUpAndPinnedTagIsNot(t *testing.T) {
	t.Parallel()
	for transport, serve := range map[string]func(*sourcetest.Repo) (string, []string){
		"http": func(repo *sourcetest.Repo) (string, []string) {
			server := repo.ServeOverHTTP("open-sesame")
			return server.URL, server.Env
		},
		"ssh": func(repo *sourcetest.Repo) (string, []string) {
			server := repo.ServeOverSSH()
			return server.URL, server.Env
		},
		"local": func(repo *sourcetest.Repo) (string, []string) { return repo.FileURL(), nil },
	} {
		t.Run(transport, func(t *testing.T) {
			m, repo := machine(t, nil), sourcetest.NewRepo(t)
			first := repo.Commit(release("first"))
			repo.Tag("v1.0.0")
			url, variables := serve(repo)
			m.Setenv(variables)
			require.Equal(t, first, m.Up(url+"//app").Revision)

			second := repo.Commit(release("second"))
			moved, pinned := m.Up(url+"//app"), m.Up(url+"//app?ref=v1.0.0")
			require.Equal(t, []any{second, "second"}, []any{moved.Revision, moved.Outputs["said"]})
			require.Equal(t, []any{first, "first"}, []any{pinned.Revision, pinned.Outputs["said"]})

			before := m.State(stack)
			require.Regexp(t, `v9\.9\.9.*v1\.0\.0`, m.FailUp(url+"//app?ref=v9.9.9"))
			require.Equal(t, before, m.State(stack))
		})
	}
}

func TestWhatGitLeavesOutIsNeverDeployed(t *testing.T) {
	using := func(properties string) string {
		return "name: app\nruntime: yaml\nresources:\n  site: {type: probe:index:Thing, properties: " + properties + "}\n"
	}
	m, repo := machine(t, nil), sourcetest.NewRepo(t)
	commit := repo.Commit(files{
		"lfs/logo.png":         "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
		"Pulumi.yaml":          using("{value: unused}"),
		"text/Pulumi.yaml":     using("{value: {fn::readFile: ../lfs/logo.png}}"),
		"lfs/Pulumi.yaml":      using("{asset: {fn::fileAsset: logo.png}}"),
		"archived/Pulumi.yaml": using("{asset: {fn::fileArchive: .}}"),
	})
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+",archived/theme")
	repo.Git("commit", "--message=Add a submodule")

	for folder, omitted := range map[string]string{"text": "logo.png", "lfs": "logo.png", "archived": "theme"} {
		require.Contains(t, m.FailUp(repo.FileURL()+"//"+folder, "--take-over"), omitted+": no such file")
	}
	require.Empty(t, m.ProbeLog())
	m.Up(repo.FileURL(), "--take-over")
	require.Equal(t, []string{"create site"}, m.ProbeLog())
}

func TestArchivesAndArtifacts(t *testing.T) {
	m, archive := machine(t, nil), sourcetest.TarGz(t, release("archived"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) }))
	defer server.Close()
	report := m.Up(server.URL + "/app.tar.gz//app?digest=" + sourcetest.Digest(archive))
	require.Equal(t, []any{sourcetest.Digest(archive), "archived"}, []any{report.Revision, report.Outputs["said"]})

	registry := sourcetest.ServeRegistry(t, "open-sesame")
	m.Setenv(registry.Env)
	address, digest := registry.Push("acme/app:1.0.0", release("pushed"))
	report = m.Up(address+"//app", "--take-over")
	require.Equal(t, []any{digest, "pushed"}, []any{report.Revision, report.Outputs["said"]})
}

var template = files{
	"${PROJECT}.txt": "${DESCRIPTION} of ${PROJECT}",
	"Pulumi.yaml": `name: ${PROJECT}
description: ${DESCRIPTION}
runtime: yaml
template:
  description: A site
  config:
    size: {description: How big, default: 007}
    owner: {description: Who to call}
    token: {description: The API token, secret: true}
config:
  replicas: {type: integer, description: How many}
outputs:
  name: ${PROJECT}-db
  cwd: ${pulumi.cwd}
  text: {fn::readFile: "${PROJECT}.txt"}
  given: ["${size}", "${owner}", "${replicas}"]
  token: ${token}
`}

func TestOfficialTemplateRunsAsItIs(t *testing.T) {
	m, repo := machine(t, nil), sourcetest.NewRepo(t)
	repo.Commit(files{"site-yaml/Pulumi.yaml": template["Pulumi.yaml"], "site-yaml/${PROJECT}.txt": template["${PROJECT}.txt"]})
	m.Env["STACKYARD_TEMPLATES_REPOSITORY"] = repo.FileURL()

	require.Regexp(t, `(?s)owner.*Who to call.*replicas.*How many.*token.*The API token`, m.FailUp("site-yaml"))
	requireNoStack(t, m)

	first := m.Up("site-yaml", "--name", "shop", "-c", "owner=no", "-c", "replicas=2", "-c", "token=hunter2")
	require.Equal(t, map[string]any{
		"name": "shop-db", "text": "A site of shop", "given": []any{"007", "no", 2.0}, "token": "[secret]", "cwd": first.Outputs["cwd"],
	}, first.Outputs)
	m.RequireNowhere("hunter2", m.Home)
	require.Equal(t, first.Outputs, m.Do("up", "site-yaml", "-s", "shop/dev").Outputs, "with the same values, in the same folder")
}

func TestLocalTemplateIsNotEdited(t *testing.T) {
	m := machine(t, template)
	require.Equal(t, "app-db", m.Up("app", "-c", "owner=me", "-c", "replicas=1", "-c", "token=t").Outputs["name"])
	require.Equal(t, template, testkit.ReadTree(t, m.Path("app")))
}
