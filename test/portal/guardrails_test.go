package portal_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const webhookSecret = "shared-with-the-receiver"

// receiver checks each notice's signature, and refuses the first, which must then come again.
type receiver struct {
	t       *testing.T
	url     string
	notices chan portal.Notice
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, notices: make(chan portal.Notice, 100)}
	var warm atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil || !warm.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		mac := hmac.New(sha256.New, []byte(webhookSecret))
		mac.Write([]byte(request.Header.Get("Webhook-Id") + "." + request.Header.Get("Webhook-Timestamp") + "." + string(body)))
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), request.Header.Get("Webhook-Signature"))
		var notice portal.Notice
		assert.NoError(t, json.Unmarshal(body, &notice))
		r.notices <- notice
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) catalog() string {
	return "\nwebhooks: [{name: chat, url: '" + r.url + "', secret: " + webhookSecret + "}]"
}

// await passes over notices of other events.
func (r *receiver) await(event string) portal.Notice {
	r.t.Helper()
	for deadline := time.After(5 * time.Minute); ; {
		select {
		case notice := <-r.notices:
			if notice.Event == event {
				return notice
			}
		case <-deadline:
			r.t.Fatalf("no notice of %s came", event)
		}
	}
}

func quotasAndTransfers(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, site("one", "", "")).serve(shopTeam + `    quota: {instances: 1}
  - name: data
    members: [{group: analysts, rights: [create, edit]}]
    quota: {templates: {site: 1}}`)
	developer, analyst := w.member("developer", "developers"), w.member("analyst", "analysts")
	require.Empty(t, ok(developer.Template(ctx, "site", portal.TemplateQuery{}))(t).Full)
	first := developer.create("blog", nil)
	require.Contains(t, ok(developer.Template(ctx, "site", portal.TemplateQuery{}))(t).Full, "quota of 1")
	require.Contains(t, w.Run("template", "show", "site", "--team", "shop").Stdout, "quota of 1")
	require.Contains(t, refused(developer.Create(ctx, creation("wiki", nil)))(t, http.StatusConflict).Message, "quota of 1")
	w.succeed(first)
	refused(analyst.Instance(ctx, "blog"))(t, http.StatusNotFound)

	refused(0, developer.Transfer(ctx, "blog", "data"))(t, http.StatusForbidden)
	require.NoError(t, w.Transfer(ctx, "blog", "data"))
	require.Equal(t, "data", analyst.show("blog").Team)
	refused(developer.Run(ctx, first.ID))(t, http.StatusNotFound)
	w.succeed(developer.create("wiki", nil))
	require.Contains(t, refused(0, w.Transfer(ctx, "wiki", "data"))(t, http.StatusConflict).Message, "instances of site")
}

func tokensAndAudit(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, site("one", "", "")).serve(shopTeam)
	parent := ok(w.CreateToken(ctx, portal.TokenRequest{Name: "100% of CI", Groups: []string{"developers"}}))(t)
	child := ok(client.New(w.server.URL, parent.Secret).CreateToken(ctx, portal.TokenRequest{Name: "child", Lifetime: "300d"}))(t)
	require.Equal(t, parent.ExpiresAt, child.ExpiresAt)
	ok(client.New(w.server.URL, child.Secret).Caller(ctx))(t)
	require.NoError(t, w.RevokeToken(ctx, parent.ID))
	refused(client.New(w.server.URL, child.Secret).Caller(ctx))(t, http.StatusUnauthorized)

	brief := ok(w.CreateToken(ctx, portal.TokenRequest{Name: "brief", Lifetime: "1ms"}))(t)
	eventually(t, "the token expired", func() bool { return time.Now().After(brief.ExpiresAt) })
	refused(client.New(w.server.URL, brief.Secret).Caller(ctx))(t, http.StatusUnauthorized)

	require.Len(t, ok(w.Audit(ctx, portal.AuditQuery{Search: "%"}))(t).Items, 3)
	driver, address := "pgx", w.Env["STACKYARD_DATABASE_URL"]
	if address == "" {
		driver, address = "sqlite", filepath.Join(w.Home, "portal", "portal.db")+"?_pragma=busy_timeout(30000)"
	}
	db := ok(sql.Open(driver, address))(t)
	defer func() { _ = db.Close() }()
	for _, tampering := range []string{"DELETE FROM audit", "UPDATE audit SET actor = ''"} {
		_, err := db.ExecContext(ctx, tampering)
		require.ErrorContains(t, err, "append-only")
	}
	var hash string
	require.NoError(t, db.QueryRowContext(ctx, "SELECT hash FROM tokens WHERE name = 'child'").Scan(&hash))
	require.NotContains(t, hash, child.Secret[len("sy_"):])
}

func lifetimes(t *testing.T, database newDatabase) {
	ctx := t.Context()
	hook := newReceiver(t)
	w := newWorld(t, database, site("one", "", "")).serve(`targets:
  - {name: sandbox, lifetime: {default: 1h, max: 3d, warning: 2h}}
  - {name: fleeting, approval: destructive, lifetime: {default: 1s, warning: 1s}}` + hook.catalog())
	tooLong := creation("blog", nil)
	tooLong.Lifetime = "4d"
	require.Contains(t, refused(w.Create(ctx, tooLong))(t, http.StatusUnprocessableEntity).Fields["lifetime"], "at most 3d")
	w.succeed(w.create("blog", nil))
	require.Equal(t, "blog", hook.await(catalog.EventExpiryWarning).Instance)
	warned := w.show("blog")
	require.True(t, warned.ExpiresSoon)
	require.Equal(t, warned.ExpiresAt.Add(48*time.Hour), ok(w.Extend(ctx, "blog", "2d"))(t))
	require.False(t, w.show("blog").ExpiresSoon)
	require.WithinDuration(t, time.Now().Add(72*time.Hour), ok(w.Extend(ctx, "blog", "2d"))(t), time.Hour/2)

	fleeting := creation("wiki", nil)
	fleeting.Target = "fleeting"
	w.succeed(ok(w.Create(ctx, fleeting))(t))
	require.Equal(t, "wiki", hook.await(catalog.EventExpiryWarning).Instance)
	require.Equal(t, map[string]int{"delete": 1}, w.succeed(portal.Run{ID: hook.await(catalog.EventExpired).Run}).Changes)
	require.Empty(t, w.pages("wiki"))
	require.NotEmpty(t, w.pages("blog"))
}

func drift(t *testing.T, database newDatabase) {
	ctx := t.Context()
	hook := newReceiver(t)
	w := newWorld(t, database, site("one", "", "")).serve("")
	w.succeed(w.create("blog", nil))
	require.NoError(t, os.WriteFile(filepath.Join(w.Home, "files", w.show("blog").Stack, "page.txt"), []byte("by hand"), 0o600))
	w.writeCatalog("targets: [{name: default, driftCheck: 2s}]" + hook.catalog())
	notice := hook.await(catalog.EventDriftDetected)
	require.Contains(t, notice.Message, "page")
	eventually(t, "it was checked again", func() bool { return w.show("blog").DriftRun > notice.Run })
	ok(w.Client.Run(ctx, notice.Run))(t)
	require.Equal(t, 1, ok(w.Fleet(ctx))(t).Drifted)
	require.Equal(t, files{"page.txt": "by hand"}, w.pages("blog"))

	w.succeed(ok(w.Refresh(ctx, "blog"))(t))
	w.succeed(w.change("blog", portal.ChangeRequest{}))
	require.Equal(t, files{"page.txt": "one hello"}, w.pages("blog"))
	require.Zero(t, w.show("blog").DriftRun)
	// The runner of one more check would outlive a killed server, and write to the test's folder.
	w.server.Stop()
}

func TestATargetGivesItsBackendCredentialsAndPolicies(t *testing.T) {
	t.Parallel()
	const credential = "credential-of-prod-3e1f"
	w := newWorld(t, sqlite, site("one", "", ""))
	w.Env["PROD_CREDENTIAL"], w.Env["SERVER_ONLY"] = credential, "leaked"
	w.Write("pack", files{"PulumiPolicy.yaml": "runtime: nodejs", "package.json": `{"name": "pack", "version": "1.0.0"}`, "index.js": `
const { CLOUD, SERVER_ONLY, STACKYARD_ADMIN_TOKEN } = process.env;
new (require("@pulumi/policy").PolicyPack)("pack", { policies: [{
  name: "polite", description: "", enforcementLevel: "mandatory",
  validateResource: (args, report) => {
    if (args.props.content === "one rude") report([CLOUD, CLOUD.length, typeof SERVER_ONLY, typeof STACKYARD_ADMIN_TOKEN].join(" "));
  },
}] });`})
	w.Write("prod-state", files{"keep": ""})
	w.serve(`targets:
  - name: prod
    backend: file://` + w.Path("prod-state") + `
    env: {CLOUD: {fromEnv: PROD_CREDENTIAL}}
    parameters: {path: fixed.txt}
    policyPacks: [pack]`)
	refused(w.Create(t.Context(), creation("blog", values{"path": "mine.txt"})))(t, http.StatusUnprocessableEntity)
	stopped := w.await(w.create("blog", values{"title": "rude"}), portal.Failed)
	require.Contains(t, w.log(stopped.Run), "[secret] 23 undefined undefined")
	require.Empty(t, w.pages("blog"))
	w.succeed(w.set("blog", values{"title": "polite"}))
	require.Equal(t, files{"fixed.txt": "one polite"}, w.pages("blog"))
	require.Contains(t, testkit.ReadTree(t, w.Path("prod-state")), ".pulumi/stacks/"+w.show("blog").Stack+".json")
	w.RequireNowhere(credential, filepath.Join(w.Home, "portal"), w.Path("prod-state"))
}

func TestCredentialsAmongARunnersVariablesAreMasked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sqlite, files{
		"site/Pulumi.yaml": "name: site\nruntime: {name: yaml, options: {compiler: sh print.sh}}",
		"site/print.sh":    `echo "saw $API_TOKEN_PROD $DATABASE $PASSED_TOKEN $REGION" >&2; exit 1`,
	})
	w.Env["PASSED_TOKEN"] = "passed-value"
	w.serve(`targets:
  - name: prod
    env: {API_TOKEN_PROD: written-value, DATABASE: "postgres://app:its%2Fpassword@db", REGION: eu-west-1}`, "--pass-env", "PASSED_TOKEN")
	failed := w.await(w.create("blog", nil), portal.Failed)
	require.Contains(t, failed.Message, "saw [secret] postgres://app:[secret]@db [secret] eu-west-1")
}
