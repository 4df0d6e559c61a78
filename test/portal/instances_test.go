package portal_test

import (
	"archive/zip"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func versions(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, site("one", "", "")).serve("    parameters: {title: {choices: [hello, welcome]}}")
	wrong := refused(w.Create(ctx, creation("Not A Name", values{"title": "other", "colour": "red"})))(t, http.StatusUnprocessableEntity)
	require.Len(t, wrong.Fields, 3, "%v", wrong)
	w.succeed(w.create("blog", nil))
	refused(w.Change(ctx, "blog", edit(values{"title": "other"})))(t, http.StatusUnprocessableEntity)

	w.publish("v1.0.0", site("moved", "", ""))
	w.publish("v2.0.0", site("two", "  owner: {type: string}", ""))
	upgrade := portal.ChangeRequest{Version: "v2.0.0"}
	require.Contains(t, refused(w.Change(ctx, "blog", upgrade))(t, http.StatusUnprocessableEntity).Fields, "parameters.owner")
	w.succeed(w.set("blog", values{"title": "welcome"}))
	require.Equal(t, files{"page.txt": "one welcome"}, w.pages("blog"))
	require.Equal(t, "v2.0.0", w.show("blog").NewerVersion)

	upgrade.Parameters = values{"owner": "shop"}
	w.succeed(w.change("blog", upgrade))
	require.Equal(t, files{"page.txt": "two welcome"}, w.pages("blog"))
	w.succeed(w.change("blog", portal.ChangeRequest{Version: "v1.0.0"}))
	require.Equal(t, files{"page.txt": "one welcome"}, w.pages("blog"))
	w.succeed(w.change("blog", portal.ChangeRequest{From: 1}))
	require.Equal(t, files{"page.txt": "one hello"}, w.pages("blog"))

	refused(w.Destroy(ctx, "blog", portal.DestroyRequest{Confirm: "blob"}))(t, http.StatusUnprocessableEntity)
	w.succeed(w.destroy("blog"))
	require.Empty(t, w.pages("blog"))
	require.Equal(t, portal.Destroyed, w.show("blog").Status)
}

func failureAndRetry(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, probed).serve("")
	w.succeed(w.create("blog", nil))
	failed := w.await(w.set("blog", values{"title": "new", "fail": "true"}), portal.Failed)
	require.Contains(t, w.log(failed.Run), "the probe was told to fail")
	require.Regexp(t, `^the update failed:\n[^\n]+ thing: [^\n]*the probe was told to fail$`, failed.Message)
	instance := w.show("blog")
	require.Equal(t, []string{portal.Failed, "hello", "new"}, []string{instance.Status, instance.Parameters["title"], instance.Requested.Parameters["title"]})

	gate := testkit.NewGate(t)
	held := w.set("blog", values{"fail": "false", "gate": gate.URL})
	gate.Await()
	queued := w.set("blog", values{"title": "never"})
	require.Equal(t, portal.Cancelled, ok(w.Cancel(ctx, queued.ID))(t).Status)
	require.True(t, ok(w.Cancel(ctx, held.ID))(t).Stopping)
	gate.Open()
	require.Contains(t, []string{portal.Cancelled, portal.Succeeded}, ok(w.Wait(ctx, held.ID))(t).Status)

	w.succeed(w.change("blog", portal.ChangeRequest{}))
	retried := w.show("blog")
	require.Equal(t, []string{portal.Ready, "new", instance.Stack}, []string{retried.Status, retried.Parameters["title"], retried.Stack})
	require.Equal(t, []string{"create thing", "update thing"}, w.ProbeLog())
}

func aCreatorsFirstFailure(t *testing.T, database newDatabase) {
	w := newWorld(t, database, probed).serve("teams: [{name: shop, members: [{group: creators, rights: [create]}]}]")
	creator := w.member("ann", "creators")
	creator.await(creator.create("blog", values{"fail": "true"}), portal.Failed)
	can := creator.show("blog").Can
	require.True(t, can.Edit && can.Retry)
	require.False(t, can.Refresh)
	creator.succeed(creator.set("blog", values{"fail": "false"}))
	require.False(t, creator.show("blog").Can.Edit)
}

func drafts(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, site("one", "", "")).serve(`
teams: [{name: shop, members: [{group: creators, rights: [create]}], quota: {instances: 1}}, {name: data}]
targets: [{name: prod, approval: always}]`)
	ann, bob := w.member("ann", "creators"), w.member("bob", "creators")
	previewOf := func(title string) portal.CreateRequest {
		request := creation("blog", values{"title": title})
		request.Preview = true
		return request
	}
	given := creation("wiki", values{"path": "../outside"})
	given.Preview = true
	ann.await(ok(ann.Create(ctx, given))(t), portal.Failed)
	require.NoError(t, w.Transfer(ctx, "wiki", "data"))
	refused(ann.Create(ctx, given))(t, http.StatusConflict)

	first := ann.await(ok(ann.Create(ctx, previewOf("first")))(t), portal.AwaitingConfirmation).Run
	refused(bob.Create(ctx, previewOf("other")))(t, http.StatusConflict)
	invalid := previewOf("second")
	invalid.Lifetime = "never"
	refused(ann.Create(ctx, invalid))(t, http.StatusUnprocessableEntity)
	ann.await(first, portal.AwaitingConfirmation)

	second := ann.await(ok(ann.Create(ctx, previewOf("second")))(t), portal.AwaitingConfirmation).Run
	ann.await(first, portal.Superseded)
	ok(ann.Confirm(ctx, second.ID))(t)
	refused(ann.Create(ctx, previewOf("third")))(t, http.StatusConflict)

	ok(w.Reject(ctx, second.ID, ""))(t)
	ann.succeed(ann.destroy("blog"))
	last := ann.await(ann.create("blog", nil), portal.AwaitingApproval).Run
	w.succeed(ok(w.Approve(ctx, last.ID, ""))(t))
	refused(ann.Destroy(ctx, "blog", portal.DestroyRequest{Confirm: "blog"}))(t, http.StatusForbidden)
}

func repositoriesGone(t *testing.T, database newDatabase) {
	parts := sourcetest.NewRepo(t)
	part := func(edition string) files {
		return files{"Pulumi.yaml": `{name: part, runtime: yaml, config: {text: {type: string}},
  resources: {note: {type: "stackyard:index:File", properties: {path: note.txt, content: "` + edition + ` ${text}"}}}}`}
	}
	parts.Commit(part("first"))
	served := parts.ServeOverHTTP("")
	w := newWorld(t, database, site("one", "", `
  part: {type: stackyard:index:Program, properties: {source: "`+served.URL+`", config: {text: "${title}"}}}`)).serve("")
	w.succeed(w.create("blog", nil))
	parts.Commit(part("second"))
	w.succeed(w.set("blog", values{"title": "pinned"}))
	require.Equal(t, files{"page.txt": "one pinned", "note.txt": "first pinned"}, w.pages("blog"))

	w.server.Stop()
	served.Close()
	require.NoError(t, os.RemoveAll(w.repo.Dir))
	require.NoError(t, os.RemoveAll(filepath.Join(w.Home, "cache")))
	w.Write(".", files{"catalog.yaml": "templates: [{name: other, source: 'builtin:static-site'}]"})
	w.server.Restart()
	w.succeed(w.set("blog", values{"title": "alone"}))
	require.Equal(t, files{"page.txt": "one alone", "note.txt": "first alone"}, w.pages("blog"))
	w.succeed(w.destroy("blog"))
	require.Empty(t, w.pages("blog"))
}

// secretive writes its secrets to vault.txt, and has the secret output login.
var secretive = files{"site/Pulumi.yaml": site("one", `
  password: {type: string, secret: true}
  vendorKey: {type: string, default: none}`, `
  vault: {type: stackyard:index:File, properties: {path: vault.txt, content: "${password} ${vendorKey}"}}`)["site/Pulumi.yaml"] + "  login: admin:${password}\n"}

func secrets(t *testing.T, database newDatabase) {
	const password, replacement, vendorKey = "first-password-9f2c", "second-password-71ab", "vendor-key-55d0"
	ctx := t.Context()
	w := newWorld(t, database, secretive)
	w.Env["VENDOR_KEY"] = vendorKey
	w.serve(shopTeam + "targets: [{name: prod, parameters: {vendorKey: {fromEnv: VENDOR_KEY}}}]")
	lead := w.member("lead", "leads")
	runs := []portal.Run{lead.create("blog", values{"password": password}), lead.set("blog", values{"title": "kept"})}
	w.succeed(runs[1])
	require.Equal(t, password+" "+vendorKey, w.pages("blog")["vault.txt"])
	runs = append(runs, w.succeed(lead.set("blog", values{"password": replacement})).Run)

	back := w.succeed(lead.change("blog", portal.ChangeRequest{From: 1}))
	require.Equal(t, files{"page.txt": "one hello", "vault.txt": replacement + " " + vendorKey}, w.pages("blog"))
	require.Equal(t, map[string]int{"password": 3, "vendorKey": 1}, back.Asked.SecretsSetIn)

	instance := lead.show("blog")
	require.Equal(t, []any{"[secret]", "[secret]"}, []any{instance.Parameters["password"], instance.Outputs["login"]})
	require.Equal(t, map[string]any{"login": "admin:" + replacement}, ok(lead.Reveal(ctx, "blog", "login"))(t))
	require.Len(t, ok(w.Audit(ctx, portal.AuditQuery{Action: "revealed", Search: "lead login"}))(t).Items, 1)
	// The stack's passphrase would open the vendor's key.
	require.Contains(t, refused(lead.Export(ctx, "blog"))(t, http.StatusForbidden).Message, "only an administrator")
	export := w.succeed(ok(w.Export(ctx, "blog"))(t))
	refused(lead.Exported(ctx, export.ID))(t, http.StatusForbidden)

	w.Run("admin", "backup", "backup.zip")
	backup := ok(zip.OpenReader(w.Path("backup.zip")))(t)
	defer func() { _ = backup.Close() }()
	require.NoError(t, os.CopyFS(w.Path("backup"), backup))
	require.Contains(t, testkit.Read(t, w.Path("backup", "database.jsonl")), "kept")
	for _, secret := range []string{password, replacement, vendorKey} {
		w.RequireNowhere(secret, w.Path("backup"), filepath.Join(w.Home, "portal"), filepath.Join(w.Home, "state"), filepath.Join(w.Home, "cache"))
		require.NotContains(t, w.server.Log.String(), secret)
		for _, r := range runs {
			require.NotContains(t, w.log(r), secret)
		}
	}
}

func concurrentRequests(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, probed).serve("", "--workers", "1")
	gate := testkit.NewGate(t)
	click := creation("blog", values{"gate": gate.URL})
	click.RequestKey = "one form"
	var clicks sync.WaitGroup
	runs := make([]portal.Run, 8)
	for i := range runs {
		clicks.Go(func() {
			var err error
			runs[i], err = w.Create(ctx, click)
			assert.NoError(t, err)
		})
	}
	clicks.Wait()
	for _, r := range runs {
		require.Equal(t, runs[0].ID, r.ID)
	}
	refused(w.Create(ctx, creation("blog", nil)))(t, http.StatusConflict)

	gate.Await()
	first, second, other := w.set("blog", values{"title": "mine"}), w.set("blog", values{"path": "yours.txt"}), w.create("wiki", nil)
	stale := edit(values{"title": "late"})
	stale.Base = 1
	require.Contains(t, refused(w.Change(ctx, "blog", stale))(t, http.StatusConflict).Message, "has changed since you began")
	gate.Open()
	// With one worker, each run starts only after the one before it has ended.
	before := w.succeed(runs[0])
	for _, r := range []portal.Run{first, second, other} {
		after := w.succeed(r)
		require.False(t, after.StartedAt.Before(before.EndedAt), "run %d overlaps run %d", after.ID, before.ID)
		before = after
	}
	require.Equal(t, files{"yours.txt": "one mine"}, w.pages("blog"))
	require.Equal(t, 2, strings.Count(strings.Join(w.ProbeLog(), "\n"), "create thing"))
}
