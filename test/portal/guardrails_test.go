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

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

const webhookSecret = "shared-with-the-receiver"

// receiver checks each notice's signature, and refuses the first, which must then come again.
type receiver struct {
	t       *testing.T
	url     string
	notices chan model.Notice
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, notices: make(chan model.Notice, 100)}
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
		var notice model.Notice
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
func (r *receiver) await(event string) model.Notice {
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
	w := serve(withSite(t, database, site("one", "", "")), shopTeam+`    quota: {instances: 1}
  - name: data
    members: [{group: analysts, rights: [create, edit]}]
    quota: {templates: {site: 1}}`)
	developer, analyst := w.Member("developer", "developers"), w.Member("analyst", "analysts")
	require.Empty(t, portaltest.OK(developer.Template(ctx, "site", model.TemplateQuery{}))(t).Full)
	first := developer.Order(creation("blog", nil))
	require.Contains(t, portaltest.OK(developer.Template(ctx, "site", model.TemplateQuery{}))(t).Full, "quota of 1")
	require.Contains(t, w.Run("template", "show", "site", "--team", "shop").Stdout, "quota of 1")
	require.Contains(t, portaltest.Refused(developer.Create(ctx, creation("wiki", nil)))(t, http.StatusConflict).Message, "quota of 1")
	w.AwaitSuccess(first)
	portaltest.Refused(analyst.Instance(ctx, "blog"))(t, http.StatusNotFound)

	portaltest.Refused(0, developer.Transfer(ctx, "blog", "data"))(t, http.StatusForbidden)
	require.NoError(t, w.Transfer(ctx, "blog", "data"))
	require.Equal(t, "data", analyst.Show("blog").Team)
	portaltest.Refused(developer.Run(ctx, first.ID))(t, http.StatusNotFound)
	w.AwaitSuccess(developer.Order(creation("wiki", nil)))
	require.Contains(t, portaltest.Refused(0, w.Transfer(ctx, "wiki", "data"))(t, http.StatusConflict).Message, "instances of site")
}

func tokensAndAudit(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := withSite(t, database, site("one", "", ""))
	w.WriteCatalog(siteAnd(shopTeam))
	clock := w.ServeOnClock()
	parent := portaltest.OK(w.CreateToken(ctx, model.TokenRequest{Name: "100% of CI", Groups: []string{"developers"}}))(t)
	child := portaltest.OK(client.New(w.URL, parent.Secret).CreateToken(ctx, model.TokenRequest{Name: "child", Lifetime: "300d"}))(t)
	require.Equal(t, parent.ExpiresAt, child.ExpiresAt)
	portaltest.OK(client.New(w.URL, child.Secret).Caller(ctx))(t)
	require.NoError(t, w.RevokeToken(ctx, parent.ID))
	portaltest.Refused(client.New(w.URL, child.Secret).Caller(ctx))(t, http.StatusUnauthorized)

	brief := portaltest.OK(w.CreateToken(ctx, model.TokenRequest{Name: "brief", Lifetime: "1d"}))(t)
	clock.Set(brief.ExpiresAt.Add(-time.Hour))
	portaltest.OK(client.New(w.URL, brief.Secret).Caller(ctx))(t)
	clock.Set(brief.ExpiresAt)
	portaltest.Refused(client.New(w.URL, brief.Secret).Caller(ctx))(t, http.StatusUnauthorized)

	require.Len(t, portaltest.OK(w.Audit(ctx, model.AuditQuery{Search: "%"}))(t).Items, 3)
	driver, address := "pgx", w.Env["STACKYARD_DATABASE_URL"]
	if address == "" {
		driver, address = "sqlite", filepath.Join(w.Home, "portal", "portal.db")+"?_pragma=busy_timeout(30000)"
	}
	db := portaltest.OK(sql.Open(driver, address))(t)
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
	const day = 24 * time.Hour
	ctx, hook := t.Context(), newReceiver(t)
	w := withSite(t, database, site("one", "", ""))
	w.WriteCatalog(siteAnd(`targets: [{name: sandbox, approval: destructive, lifetime: {default: 7d, max: 10d, warning: 1d}}]` + hook.catalog()))
	clock := w.ServeOnClock()
	tooLong := creation("blog", nil)
	tooLong.Lifetime = "11d"
	require.Contains(t, portaltest.Refused(w.Create(ctx, tooLong))(t, http.StatusUnprocessableEntity).Fields["lifetime"], "at most 10d")
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	require.False(t, w.Show("blog").ExpiresSoon)

	clock.Set(w.Show("blog").ExpiresAt.Add(-day))
	require.Equal(t, "blog", hook.await(catalog.EventExpiryWarning).Instance)
	warned := w.Show("blog")
	require.True(t, warned.ExpiresSoon)
	require.Equal(t, warned.ExpiresAt.Add(2*day), portaltest.OK(w.Extend(ctx, "blog", "2d"))(t).ExpiresAt)
	require.False(t, w.Show("blog").ExpiresSoon)
	require.WithinDuration(t, clock.Now().Add(10*day), portaltest.OK(w.Extend(ctx, "blog", "9d"))(t).ExpiresAt, time.Hour/2)

	// A warning that was missed, as when the portal was down, still comes a day before the destroy.
	clock.Advance(30 * day)
	require.Equal(t, "blog", hook.await(catalog.EventExpiryWarning).Instance)
	expiry := w.Show("blog").ExpiresAt
	require.WithinDuration(t, clock.Now().Add(day), expiry, time.Hour/2)
	w.AwaitSuccess(w.Order(creation("wiki", nil)))
	stack := w.Show("blog").Stack
	require.NotEmpty(t, w.Deployed(stack))

	clock.Set(expiry)
	require.Equal(t, map[string]int{"delete": 1}, w.AwaitSuccess(model.Run{ID: hook.await(catalog.EventExpired).Run}).Changes)
	require.Empty(t, w.Deployed(stack))
	require.NotEmpty(t, w.FilesOf("wiki"))
}

func drift(t *testing.T, database newDatabase) {
	ctx := t.Context()
	hook := newReceiver(t)
	w := withSite(t, database, site("one", "", ""))
	w.WriteCatalog(siteAnd("targets: [{name: default, driftCheck: 6h}]" + hook.catalog()))
	clock := w.ServeOnClock()
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	require.NoError(t, os.WriteFile(filepath.Join(w.Home, "files", w.Show("blog").Stack, "page.txt"), []byte("by hand"), 0o600))
	clock.Advance(6 * time.Hour)
	notice := hook.await(catalog.EventDriftDetected)
	require.Contains(t, notice.Message, "page")
	clock.Advance(6 * time.Hour)
	testkit.Eventually(t, "it was checked again", func() bool { return w.Show("blog").DriftRun > notice.Run })
	portaltest.OK(w.Client.Run(ctx, notice.Run))(t)
	require.Equal(t, 1, portaltest.OK(w.Fleet(ctx))(t).Drifted)
	require.Equal(t, files{"page.txt": "by hand"}, w.FilesOf("blog"))

	w.AwaitSuccess(portaltest.OK(w.Refresh(ctx, "blog"))(t))
	require.Len(t, w.AwaitSuccess(portaltest.OK(w.CheckDrift(ctx, "blog"))(t)).Steps, 1)
	w.AwaitSuccess(w.Edit("blog", model.ChangeRequest{RepairDrift: true}))
	require.Equal(t, files{"page.txt": "one hello"}, w.FilesOf("blog"))
	require.Zero(t, w.Show("blog").DriftRun)
}

func TestATargetGivesItsBackendCredentialsAndPolicies(t *testing.T) {
	t.Parallel()
	const credential = "credential-of-prod-3e1f"
	w := withSite(t, sqlite, site("one", "", ""))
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
	serve(w, `targets:
  - name: prod
    backend: file://`+w.Path("prod-state")+`
    env: {CLOUD: {fromEnv: PROD_CREDENTIAL}}
    parameters: {path: fixed.txt}
    policyPacks: [pack]`)
	portaltest.Refused(w.Create(t.Context(), creation("blog", values{"path": "mine.txt"})))(t, http.StatusUnprocessableEntity)
	stopped := w.Await(w.Order(creation("blog", values{"title": "rude"})), model.RunFailed)
	require.Contains(t, w.LogOf(stopped.Run), "[secret] 23 undefined undefined")
	require.Empty(t, w.FilesOf("blog"))
	w.AwaitSuccess(w.Set("blog", values{"title": "polite"}))
	require.Equal(t, files{"fixed.txt": "one polite"}, w.FilesOf("blog"))
	require.Contains(t, testkit.ReadTree(t, w.Path("prod-state")), ".pulumi/stacks/"+w.Show("blog").Stack+".json")
	w.RequireNowhere(credential, filepath.Join(w.Home, "portal"), w.Path("prod-state"))
}

func TestCredentialsAmongARunnersVariablesAreMasked(t *testing.T) {
	t.Parallel()
	w := withSite(t, sqlite, files{
		"site/Pulumi.yaml": "name: site\nruntime: {name: yaml, options: {compiler: sh print.sh}}",
		"site/print.sh":    `echo "saw $API_TOKEN_PROD $DATABASE $PASSED_TOKEN $REGION" >&2; exit 1`,
	})
	w.Env["PASSED_TOKEN"] = "passed-value"
	serve(w, `targets:
  - name: prod
    env: {API_TOKEN_PROD: written-value, DATABASE: "postgres://app:its%2Fpassword@db", REGION: eu-west-1}`, "--pass-env", "PASSED_TOKEN")
	failed := w.Await(w.Order(creation("blog", nil)), model.RunFailed)
	require.Contains(t, failed.Message, "saw [secret] postgres://app:[secret]@db [secret] eu-west-1")
}
