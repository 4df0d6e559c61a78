// Package clients_test uses a real portal as its API's and its command line's users do.
package clients_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const password = "hunter-two-hundred"

// site is a template. The lines of config, if any, declare more parameters.
func site(edition string, config ...string) testkit.Files {
	return testkit.Files{"site/README.md": "# A site\n", "site/Pulumi.yaml": `name: site
runtime: yaml
config:
  text: {type: string, default: hello}
  path: {type: string, default: index.txt}
  password: {type: string, secret: true, default: unset}
  fail: {type: boolean, default: false}
  gate: {type: string, default: ""}
  ` + strings.Join(config, "\n  ") + `
resources:
  page: {type: stackyard:index:File, properties: {path: "${path}", content: "` + edition + ` ${text}"}}
  thing: {type: probe:index:Thing, properties: {value: "${password}", fail: "${fail}", gate: "${gate}"}}
outputs:
  content: ${page.content}
  login: ${password}
`}
}

const catalogText = `templates:
  - name: site
    source: %[1]s//site
    teams: [shop, data]
    parameters:
      text: {pattern: "[^!]*"}
      gate: {required: false}
  - {name: shop-only, source: "%[1]s//site", teams: [shop]}
teams:
  - name: shop
    members:
      - {group: viewer}
      - {group: creator, rights: [create]}
      - {group: editor, rights: [edit]}
      - {group: approver, rights: [approve]}
      - {group: destroyer, rights: [destroy]}
      - {group: revealer, rights: [reveal]}
      - {group: owner, rights: [create, edit, destroy, reveal]}
  - name: data
    members:
      - {group: stranger, rights: [create, edit, approve, destroy, reveal]}
      - {group: owner, rights: [create]}
targets:
  - {name: dev, lifetime: {default: 1d, max: 30d}}
  - {name: staging, approval: always}
  - {name: prod, approval: always, approvers: [releaser]}
`

// world is a portal whose catalog has v1.0.0 of site.
type world struct {
	*testkit.Machine
	t      *testing.T
	server *testkit.Portal
	repo   *sourcetest.Repo
	admin  *client.Client
}

func newWorld(t *testing.T, flags ...string) *world {
	t.Helper()
	w := &world{Machine: testkit.New(t), t: t, repo: sourcetest.NewRepo(t)}
	w.publish("v1.0.0", site("first"))
	w.Write(".", testkit.Files{"catalog.yaml": fmt.Sprintf(catalogText, w.repo.FileURL())})
	w.server = w.Serve(append([]string{"--catalog", w.Path("catalog.yaml")}, flags...)...)
	w.admin = client.New(w.server.URL, testkit.AdminToken)
	return w
}

func (w *world) publish(version string, files testkit.Files) {
	w.repo.Commit(files)
	w.repo.Tag(version)
}

// must takes the results of a call that has to succeed, in a test's own goroutine.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// token is a service's, in one group.
func (w *world) token(group string) portal.Token {
	w.t.Helper()
	token, err := w.admin.CreateToken(w.t.Context(), portal.TokenRequest{Name: group, Groups: []string{group}})
	require.NoError(w.t, err)
	return token
}

// as is a command with another token.
func (w *world) as(token portal.Token, args ...string) *exec.Cmd {
	cmd := w.Command(args...)
	cmd.Env = append(cmd.Env, "STACKYARD_TOKEN="+token.Secret)
	return cmd
}

// order has the administrator ask for an instance of site for team shop.
func (w *world) order(name, target string, parameters map[string]string) portal.Run {
	w.t.Helper()
	request := portal.CreateRequest{Template: "site", Name: name, Team: "shop", Target: target, Values: portal.Values{Parameters: parameters}}
	queued, err := w.admin.Create(w.t.Context(), request)
	require.NoError(w.t, err)
	return queued
}

// reach requires that a run stops at a status.
func (w *world) reach(r portal.Run, status string) portal.RunDetail {
	w.t.Helper()
	detail, err := w.admin.Wait(w.t.Context(), r.ID)
	require.NoError(w.t, err)
	require.Equal(w.t, status, detail.Status, detail.Message)
	return detail
}

func (w *world) show(name string) portal.InstanceDetail {
	w.t.Helper()
	return testkit.Decode[portal.InstanceDetail](w.t, w.Run("instance", "show", name, "--json"))
}

// watch starts a command whose output can be waited for. Calling end gives its exit status.
func (w *world) watch(cmd *exec.Cmd) (screen *testkit.Screen, end func() int) {
	w.t.Helper()
	screen = testkit.NewScreen(w.t)
	cmd.Stdout, cmd.Stderr = screen, screen
	require.NoError(w.t, cmd.Start())
	return screen, func() int {
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode()
	}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request, such as "GET /me", without the Go client. Headers are names and values in turn.
func (w *world) send(token, line, body string, headers ...string) answer {
	w.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.server.URL+"/api/v1"+path, strings.NewReader(body))
	require.NoError(w.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(w.t, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return answer{response.StatusCode, response.Header, string(content)}
}
