// Package browser_test uses the portal's pages as people do: in Chromium, and through plain HTTP with no script.
package browser_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const (
	serviceEntry = `
templates:
  - name: service
    source: %s
    parameters:
      size: {choices: [small, large]}
      replicas: {min: 1, max: 5}
      file: {pattern: "[a-z.]+", patternMessage: Use letters and dots.}
`
	// guardrails has a group for each right.
	guardrails = `    teams: [shop]
admins: [platform]
teams:
  - name: shop
    members:
      - {group: viewer}
      - {group: creator, rights: [create]}
      - {group: editor, rights: [edit]}
      - {group: approver, rights: [approve]}
      - {group: destroyer, rights: [destroy]}
      - {group: revealer, rights: [reveal]}
      - {group: lead, rights: [create, edit, approve, destroy, reveal]}
  - name: other
    members:
      - {group: outsider, rights: [create, edit, approve, destroy, reveal]}
targets:
  - {name: dev, lifetime: {default: 7d, max: 30d}}
  - {name: prod, approval: always, approvers: [releaser], parameters: {size: large}}
`
)

// world is a portal whose catalog has one template in git.
type world struct {
	*testkit.Machine
	*testkit.Portal
	t      *testing.T
	repo   *sourcetest.Repo
	files  testkit.Files
	issuer *mockoidc.MockOIDC
}

// newWorld tags a folder of testdata as v1.0.0. The catalog has %s for its repository.
func newWorld(t *testing.T, template, catalog string) *world {
	t.Helper()
	w := &world{Machine: testkit.New(t), t: t, repo: sourcetest.NewRepo(t), files: testkit.ReadTree(t, testkit.Repo("test", "browser", "testdata", template))}
	w.publish("v1.0.0")
	w.Write(".", testkit.Files{"catalog.yaml": fmt.Sprintf(catalog, w.repo.FileURL())})
	return w
}

func (w *world) serve(flags ...string) *world {
	w.t.Helper()
	w.Portal = w.Serve(append([]string{"--catalog", "catalog.yaml", "--drain", patience.String()}, flags...)...)
	return w
}

func (w *world) serveWithSignOn(flags ...string) *world {
	w.t.Helper()
	issuer, err := mockoidc.Run()
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = issuer.Server.Close() })
	w.issuer, w.Env["STACKYARD_OIDC_CLIENT_SECRET"] = issuer, issuer.ClientSecret
	return w.serve(append([]string{"--oidc-issuer", issuer.Issuer(), "--oidc-client-id", issuer.ClientID}, flags...)...)
}

// expect makes the issuer vouch next for a person who is named after their one group.
func (w *world) expect(group string) {
	w.issuer.QueueUser(&mockoidc.MockUser{Subject: group, Email: group + "@example.com", Groups: []string{group}})
}

// publish tags a version, whose manifest has each old text replaced by the one after it.
func (w *world) publish(version string, oldAndNew ...string) {
	w.t.Helper()
	w.files["Pulumi.yaml"] = strings.NewReplacer(oldAndNew...).Replace(w.files["Pulumi.yaml"])
	w.repo.Commit(w.files)
	w.repo.Tag(version)
}

// deployed gives the files of every instance, by name.
func (w *world) deployed() map[string]string {
	files := map[string]string{}
	for path, content := range testkit.ReadTree(w.t, w.Home+"/files") {
		files[path[strings.LastIndex(path, "/")+1:]] = content
	}
	return files
}
