// Package clients_test uses a real portal as its API's and its command line's users do.
package clients_test

import (
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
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
    source: $REPO//site
    teams: [shop, data]
    parameters:
      text: {pattern: "[^!]*"}
      gate: {required: false}
  - {name: shop-only, source: "$REPO//site", teams: [shop]}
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

// serveSite serves a catalog that has v1.0.0 of site.
func serveSite(t *testing.T, flags ...string) *portaltest.World {
	t.Helper()
	w := portaltest.New(t)
	w.Publish("v1.0.0", site("first"))
	w.WriteCatalog(catalogText)
	w.Serve(flags...)
	return w
}

// forShop asks for an instance of site for team shop.
func forShop(name, target string, parameters map[string]string) model.CreateRequest {
	return model.CreateRequest{Template: "site", Name: name, Team: "shop", Target: target, Values: model.Values{Parameters: parameters}}
}

// shown is an instance as the command line gives it.
func shown(w *portaltest.World, name string) model.InstanceDetail {
	w.T.Helper()
	return testkit.Decode[model.InstanceDetail](w.T, w.Run("instance", "show", name, "--json"))
}

// watch starts a command whose output can be waited for. Calling end gives its exit status.
func watch(w *portaltest.World, cmd *exec.Cmd) (screen *testkit.Screen, end func() int) {
	w.T.Helper()
	screen = testkit.NewScreen(w.T)
	cmd.Stdout, cmd.Stderr = screen, screen
	require.NoError(w.T, cmd.Start())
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
func send(w *portaltest.World, token, line, body string, headers ...string) answer {
	w.T.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(w.T.Context(), method, w.URL+"/api/v1"+path, strings.NewReader(body))
	require.NoError(w.T, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(w.T, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	require.NoError(w.T, err)
	return answer{response.StatusCode, response.Header, string(content)}
}
