// Package browser_test uses the portal's pages as people do: in Chromium, and through plain HTTP with no script.
package browser_test

import (
	"strings"
	"testing"

	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

const (
	serviceEntry = `
templates:
  - name: service
    source: $REPO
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

// world is a portal as a browser meets it, whose one template is a folder of testdata.
type world struct {
	*portaltest.World
	template testkit.Files
}

func newWorld(t *testing.T, template, catalog string) *world {
	t.Helper()
	w := &world{portaltest.New(t), testkit.ReadTree(t, testkit.Repo("test", "browser", "testdata", template))}
	w.publish("v1.0.0")
	w.WriteCatalog(catalog)
	return w
}

func (w *world) serve(flags ...string) *world {
	w.T.Helper()
	w.Serve(append(flags, "--drain", patience.String())...)
	return w
}

func (w *world) serveWithSignOn(flags ...string) *world {
	w.T.Helper()
	w.ServeWithSignOn(append(flags, "--drain", patience.String())...)
	return w
}

// publish tags a version, whose manifest has each old text replaced by the one after it.
func (w *world) publish(version string, oldAndNew ...string) {
	w.T.Helper()
	w.template["Pulumi.yaml"] = strings.NewReplacer(oldAndNew...).Replace(w.template["Pulumi.yaml"])
	w.Publish(version, w.template)
}

// deployed gives the files of every instance, by name.
func (w *world) deployed() map[string]string {
	files := map[string]string{}
	for path, content := range testkit.ReadTree(w.T, w.Home+"/files") {
		files[path[strings.LastIndex(path, "/")+1:]] = content
	}
	return files
}
