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

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func versions(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := serve(withSite(t, database, site("one", "", "")), "    parameters: {title: {choices: [hello, welcome]}}")
	wrong := portaltest.Refused(w.Create(ctx, creation("Not A Name", values{"title": "other", "colour": "red"})))(t, http.StatusUnprocessableEntity)
	require.Len(t, wrong.Fields, 3, "%v", wrong)
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	portaltest.Refused(w.Change(ctx, "blog", edit(values{"title": "other"})))(t, http.StatusUnprocessableEntity)

	w.Publish("v1.0.0", site("moved", "", ""))
	w.Publish("v2.0.0", site("two", "  owner: {type: string}", ""))
	upgrade := model.ChangeRequest{Version: "v2.0.0"}
	require.Contains(t, portaltest.Refused(w.Change(ctx, "blog", upgrade))(t, http.StatusUnprocessableEntity).Fields, "parameters.owner")
	w.AwaitSuccess(w.Set("blog", values{"title": "welcome"}))
	require.Equal(t, files{"page.txt": "one welcome"}, w.FilesOf("blog"))
	require.Equal(t, "v2.0.0", w.Show("blog").NewerVersion)

	upgrade.Parameters = values{"owner": "shop"}
	w.AwaitSuccess(w.Edit("blog", upgrade))
	require.Equal(t, files{"page.txt": "two welcome"}, w.FilesOf("blog"))
	w.AwaitSuccess(w.Edit("blog", model.ChangeRequest{Version: "v1.0.0"}))
	require.Equal(t, files{"page.txt": "one welcome"}, w.FilesOf("blog"))
	w.AwaitSuccess(w.Edit("blog", model.ChangeRequest{From: 1}))
	require.Equal(t, files{"page.txt": "one hello"}, w.FilesOf("blog"))

	portaltest.Refused(w.Destroy(ctx, "blog", model.DestroyRequest{Confirm: "blob"}))(t, http.StatusUnprocessableEntity)
	w.AwaitSuccess(w.TearDown("blog"))
	require.Empty(t, w.FilesOf("blog"))
	require.Equal(t, model.InstanceDestroyed, w.Show("blog").Status)
}

func failureAndRetry(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := serve(withSite(t, database, probed), "")
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	failed := w.Await(w.Set("blog", values{"title": "new", "fail": "true"}), model.RunFailed)
	require.Contains(t, w.LogOf(failed.Run), "the probe was told to fail")
	require.Regexp(t, `^the update failed:\n[^\n]+ thing: [^\n]*the probe was told to fail$`, failed.Message)
	instance := w.Show("blog")
	require.Equal(t, []any{model.InstanceFailed, "hello", "new"}, []any{instance.Status, instance.Parameters["title"], instance.Requested.Parameters["title"]})

	gate := testkit.NewGate(t)
	amended := edit(values{"fail": "false", "gate": gate.URL})
	amended.From = failed.Revision
	held := w.Edit("blog", amended)
	gate.Await()
	queued := w.Set("blog", values{"title": "never"})
	require.Equal(t, model.RunCancelled, portaltest.OK(w.Cancel(ctx, queued.ID))(t).Status)
	require.True(t, portaltest.OK(w.Cancel(ctx, held.ID))(t).Stopping)
	gate.Open()
	require.Contains(t, []model.RunStatus{model.RunCancelled, model.RunSucceeded}, portaltest.OK(w.Wait(ctx, held.ID))(t).Status)

	w.AwaitSuccess(w.Edit("blog", model.ChangeRequest{}))
	retried := w.Show("blog")
	require.Equal(t, []any{model.InstanceReady, "new", instance.Stack}, []any{retried.Status, retried.Parameters["title"], retried.Stack})
	require.Equal(t, []string{"create thing", "update thing"}, w.ProbeLog())
}

func aSecondCancelEndsAHungRun(t *testing.T, database newDatabase) {
	w, gate := serve(withSite(t, database, probed), ""), testkit.NewGate(t)
	held := w.Order(creation("blog", values{"gate": gate.URL}))
	gate.Await()
	require.True(t, portaltest.OK(w.Cancel(t.Context(), held.ID))(t).Stopping)
	portaltest.OK(w.Cancel(t.Context(), held.ID))(t)
	w.Await(held, model.RunCancelled)
	require.Contains(t, w.Await(w.Set("blog", values{"title": "new"}), model.RunFailed).Message, "stopped while creating thing")
}

func aCreatorsFirstFailure(t *testing.T, database newDatabase) {
	w := serve(withSite(t, database, probed), "teams: [{name: shop, members: [{group: creators, rights: [create]}]}]")
	creator := w.Member("ann", "creators")
	creator.Await(creator.Order(creation("blog", values{"fail": "true"})), model.RunFailed)
	can := creator.Show("blog").Can
	require.True(t, can.Edit && can.Retry)
	require.False(t, can.Refresh)
	creator.AwaitSuccess(creator.Set("blog", values{"fail": "false"}))
	require.False(t, creator.Show("blog").Can.Edit)
}

func drafts(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := serve(withSite(t, database, site("one", "", "")), `
teams: [{name: shop, members: [{group: creators, rights: [create]}], quota: {instances: 1}}, {name: data}]
targets: [{name: prod, approval: always}]`)
	ann, bob := w.Member("ann", "creators"), w.Member("bob", "creators")
	previewOf := func(title string) model.CreateRequest {
		request := creation("blog", values{"title": title})
		request.Preview = true
		return request
	}
	given := creation("wiki", values{"path": "../outside"})
	given.Preview = true
	ann.Await(portaltest.OK(ann.Create(ctx, given))(t), model.RunFailed)
	require.NoError(t, w.Transfer(ctx, "wiki", "data"))
	portaltest.Refused(ann.Create(ctx, given))(t, http.StatusConflict)

	first := ann.Await(portaltest.OK(ann.Create(ctx, previewOf("first")))(t), model.RunAwaitingConfirmation).Run
	portaltest.Refused(bob.Create(ctx, previewOf("other")))(t, http.StatusConflict)
	invalid := previewOf("second")
	invalid.Lifetime = "never"
	portaltest.Refused(ann.Create(ctx, invalid))(t, http.StatusUnprocessableEntity)
	ann.Await(first, model.RunAwaitingConfirmation)

	second := ann.Await(portaltest.OK(ann.Create(ctx, previewOf("second")))(t), model.RunAwaitingConfirmation).Run
	ann.Await(first, model.RunSuperseded)
	portaltest.OK(ann.Confirm(ctx, second.ID))(t)
	portaltest.Refused(ann.Create(ctx, previewOf("third")))(t, http.StatusConflict)

	portaltest.OK(w.Reject(ctx, second.ID, ""))(t)
	ann.AwaitSuccess(ann.TearDown("blog"))
	last := ann.Await(ann.Order(creation("blog", nil)), model.RunAwaitingApproval).Run
	w.AwaitSuccess(portaltest.OK(w.Approve(ctx, last.ID, ""))(t))
	portaltest.Refused(ann.Destroy(ctx, "blog", model.DestroyRequest{Confirm: "blog"}))(t, http.StatusForbidden)
}

func repositoriesGone(t *testing.T, database newDatabase) {
	parts := sourcetest.NewRepo(t)
	part := func(edition string) files {
		return files{"Pulumi.yaml": `{name: part, runtime: yaml, config: {text: {type: string}},
  resources: {note: {type: "stackyard:index:File", properties: {path: note.txt, content: "` + edition + ` ${text}"}}}}`}
	}
	parts.Commit(part("first"))
	served := parts.ServeOverHTTP("")
	w := serve(withSite(t, database, site("one", "", `
  part: {type: stackyard:index:Program, properties: {source: "`+served.URL+`", config: {text: "${title}"}}}`)), "")
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	parts.Commit(part("second"))
	w.AwaitSuccess(w.Set("blog", values{"title": "pinned"}))
	require.Equal(t, files{"page.txt": "one pinned", "note.txt": "first pinned"}, w.FilesOf("blog"))

	w.Server.Stop()
	served.Close()
	require.NoError(t, os.RemoveAll(w.Repo.Dir))
	require.NoError(t, os.RemoveAll(filepath.Join(w.Home, "cache")))
	w.Write(".", files{"catalog.yaml": "templates: [{name: other, source: 'builtin:static-site'}]"})
	w.Server.Restart()
	w.AwaitSuccess(w.Set("blog", values{"title": "alone"}))
	require.Equal(t, files{"page.txt": "one alone", "note.txt": "first alone"}, w.FilesOf("blog"))
	w.AwaitSuccess(w.TearDown("blog"))
	require.Empty(t, w.FilesOf("blog"))
}

// secretive writes its secrets to vault.txt, and has the secret output login.
var secretive = files{"site/Pulumi.yaml": site("one", `
  password: {type: string, secret: true}
  vendorKey: {type: string, default: none}`, `
  vault: {type: stackyard:index:File, properties: {path: vault.txt, content: "${password} ${vendorKey}"}}`)["site/Pulumi.yaml"] + "  login: admin:${password}\n"}

func secrets(t *testing.T, database newDatabase) {
	const password, replacement, vendorKey = "first-password-9f2c", "second-password-71ab", "vendor-key-55d0"
	ctx := t.Context()
	w := withSite(t, database, secretive)
	w.Env["VENDOR_KEY"] = vendorKey
	serve(w, shopTeam+"targets: [{name: prod, parameters: {vendorKey: {fromEnv: VENDOR_KEY}}}]")
	lead := w.Member("lead", "leads")
	runs := []model.Run{lead.Order(creation("blog", values{"password": password})), lead.Set("blog", values{"title": "kept"})}
	w.AwaitSuccess(runs[1])
	require.Equal(t, password+" "+vendorKey, w.FilesOf("blog")["vault.txt"])
	runs = append(runs, w.AwaitSuccess(lead.Set("blog", values{"password": replacement})).Run)

	back := w.AwaitSuccess(lead.Edit("blog", model.ChangeRequest{From: 1}))
	require.Equal(t, files{"page.txt": "one hello", "vault.txt": replacement + " " + vendorKey}, w.FilesOf("blog"))
	require.Equal(t, map[string]int{"password": 3, "vendorKey": 1}, back.Asked.SecretsSetIn)

	instance := lead.Show("blog")
	require.Equal(t, []any{"[secret]", "[secret]"}, []any{instance.Parameters["password"], instance.Outputs["login"]})
	require.Equal(t, map[string]any{"login": "admin:" + replacement}, portaltest.OK(lead.Reveal(ctx, "blog", "login"))(t))
	require.Len(t, portaltest.OK(w.Audit(ctx, model.AuditQuery{Action: "revealed", Search: "lead login"}))(t).Items, 1)
	// The stack's passphrase would open the vendor's key.
	require.Contains(t, portaltest.Refused(lead.Export(ctx, "blog"))(t, http.StatusForbidden).Message, "only an administrator")
	export := w.AwaitSuccess(portaltest.OK(w.Export(ctx, "blog"))(t))
	portaltest.Refused(lead.Exported(ctx, export.ID))(t, http.StatusForbidden)

	w.Run("admin", "backup", "backup.zip")
	backup := portaltest.OK(zip.OpenReader(w.Path("backup.zip")))(t)
	defer func() { _ = backup.Close() }()
	require.NoError(t, os.CopyFS(w.Path("backup"), backup))
	require.Contains(t, testkit.Read(t, w.Path("backup", "database.jsonl")), "kept")
	for _, secret := range []string{password, replacement, vendorKey} {
		w.RequireNowhere(secret, w.Path("backup"), filepath.Join(w.Home, "portal"), filepath.Join(w.Home, "state"), filepath.Join(w.Home, "cache"))
		require.NotContains(t, w.Server.Log.String(), secret)
		for _, r := range runs {
			require.NotContains(t, w.LogOf(r), secret)
		}
	}
}

func concurrentRequests(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := serve(withSite(t, database, probed), "", "--workers", "1")
	gate := testkit.NewGate(t)
	click := creation("blog", values{"gate": gate.URL})
	click.RequestKey = "one form"
	var clicks sync.WaitGroup
	runs := make([]model.Run, 8)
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
	portaltest.Refused(w.Create(ctx, creation("blog", nil)))(t, http.StatusConflict)

	gate.Await()
	first, second, other := w.Set("blog", values{"title": "mine"}), w.Set("blog", values{"path": "yours.txt"}), w.Order(creation("wiki", nil))
	stale := edit(values{"title": "late"})
	stale.Base = 1
	require.Contains(t, portaltest.Refused(w.Change(ctx, "blog", stale))(t, http.StatusConflict).Message, "has changed since you began")
	gate.Open()
	// With one worker, each run starts only after the one before it has ended.
	before := w.AwaitSuccess(runs[0])
	for _, r := range []model.Run{first, second, other} {
		after := w.AwaitSuccess(r)
		require.False(t, after.StartedAt.Before(before.EndedAt), "run %d overlaps run %d", after.ID, before.ID)
		before = after
	}
	require.Equal(t, files{"yours.txt": "one mine"}, w.FilesOf("blog"))
	require.Equal(t, 2, strings.Count(strings.Join(w.ProbeLog(), "\n"), "create thing"))
}
