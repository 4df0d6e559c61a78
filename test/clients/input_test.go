package clients_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestTheAPIRefusesBadInputAndQuotesNoValue(t *testing.T) {
	t.Parallel()
	w := serveSite(t, "--max-body-bytes", "2000000")
	order := func(rest string) string {
		return `{"template": "site", "name": "shop", "team": "shop", "secrets": {"password": "` + password + `"}` + rest
	}
	for _, c := range []struct {
		line, body  string
		status      int
		field, text string
	}{
		{"POST /instances", "", 400, "", "body is required"},
		{"POST /instances", order(""), 400, "body", "one JSON document"},
		{"POST /instances", order(`, "version": "` + "\xff" + `"}`), 400, "body", "UTF-8"},
		{"POST /instances", order(`, "version": "\u0000"}`), 400, "body", "NUL"},
		{"POST /instances", `["` + password + `"]`, 422, "body", "expected object"},
		{"POST /instances", `{"secrets": {"password": "` + password + `"}}`, 422, "body", "template"},
		{"POST /instances", order(`, "colour": "red"}`), 422, "colour", "unexpected"},
		{"POST /instances", order(`, "parameters": {"text": ["` + password + `"]}}`), 422, "parameters.text", "expected string"},
		{"POST /instances", order(`, "parameters": {"text": "` + password + `!"}}`), 422, "parameters.text", ""},
		{"POST /instances", order(`, "parameters": {"other": "` + password + `"}}`), 422, "parameters.other", ""},
		{"POST /instances", order(`, "requestKey": "` + strings.Repeat(password, 20) + `"}`), 422, "requestKey", "200"},
		// This is over huma's own limit, and under the server's.
		{"POST /instances", order(`, "parameters": {"text": "` + strings.Repeat("x", 1_500_000) + `"}}`), 422, "parameters.text", ""},
		{"POST /instances", order(strings.Repeat(" ", 2_000_000) + "}"), 413, "", "2000000 bytes, which the server's --max-body-bytes"},
		{"PATCH /instances/shop", `{"from": 1e30}`, 422, "body", "int"},
		{"GET /instances?limit=501", "", 422, "limit", "500"},
		{"GET /instances?teem=shop", "", 422, "teem", "unknown"},
		{"GET /instances?search=%00", "", 400, "", "NUL"},
		{"GET /instances/%ff", "", 400, "", "UTF-8"},
		{"GET /runs/one", "", 422, "id", "integer"},
		{"GET /runs?cursor=x", "", 422, "cursor", "earlier page"},
		{"GET /audit/export?since=yesterday", "", 422, "since", "date"},
		{"GET /nothing", "", 404, "", "openapi.json"},
		{"DELETE /instances/shop", "", 405, "", "GET or PATCH"},
	} {
		got := send(w, testkit.AdminToken, c.line, c.body)
		var problem model.Problem
		require.NoError(t, json.Unmarshal([]byte(got.body), &problem), "%s: %s", c.line, got.body)
		assert.Equal(t, c.status, got.status, "%s: %s", c.line, got.body)
		assert.Equal(t, model.ProblemType, got.header.Get("Content-Type"))
		assert.NotContains(t, got.body, password)
		if c.field == "" {
			assert.Contains(t, problem.Detail, c.text)
		} else if assert.Contains(t, problem.Fields, c.field, got.body) {
			assert.Contains(t, problem.Fields[c.field], c.text)
		}
	}
	form := send(w, testkit.AdminToken, "POST /instances", order("}"), "Content-Type", "application/x-www-form-urlencoded")
	assert.Equal(t, http.StatusUnsupportedMediaType, form.status)
	assert.NotContains(t, form.body+w.Server.Log.String(), password)
	assert.Empty(t, lo.Must(w.Instances(t.Context(), model.InstanceQuery{})).Items)
}

func TestWrongCallsAndRefusalsSayWhy(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	w.Await(w.Order(forShop("shop", "staging", nil)), model.RunAwaitingApproval)
	elsewhere := httptest.NewServer(http.RedirectHandler(w.URL, http.StatusTemporaryRedirect))
	defer elsewhere.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	for _, c := range []struct {
		env, line string
		status    int
		text      string
	}{
		{"STACKYARD_URL=", "whoami", 2, "set STACKYARD_URL"},
		{"STACKYARD_URL=" + strings.TrimPrefix(w.URL, "http://"), "whoami", 2, "set STACKYARD_URL"},
		{"STACKYARD_TOKEN=", "whoami", 2, "set STACKYARD_TOKEN"},
		{"STACKYARD_TOKEN=" + password, "whoami", 1, "The token is unknown"},
		{"STACKYARD_URL=" + gone.URL, "run logs 1 --follow", 1, "no answer from the portal at " + gone.URL},
		{"STACKYARD_URL=" + elsewhere.URL, "whoami", 1, "307 Temporary Redirect"},
		{"", "instance destroi shop", 2, "unknown command"},
		{"", "instance create site", 2, "NAME is missing"},
		{"", "instance set shop --secret password " + password, 2, "too many arguments"},
		{"", "instance set shop -c " + password, 2, "-c takes KEY=VALUE"},
		{"", "instance set shop --secret password", 2, "standard input has no value"},
		{"", "instance set shop -c colour=red -c fail=" + password, 1, "\n  colour: "},
		{"", "instance set shop -c text=new --if-revision 7", 1, "has changed since you began"},
		{"", "instance create site Shop --team shop", 1, "\n  name: "},
		{"", "instance create site other", 1, "team: Choose the team"},
		{"", "instance upgrade shop --version v9", 1, "v9"},
		{"", "instance rollback shop", 1, "none to go back to"},
		{"", "instance rollback shop last", 2, "REVISION must be a number"},
		{"", "instance destroy shop", 2, "pass --yes"},
		{"", "instance forget shop", 2, "pass --yes"},
		{"", "instance adopt site other", 2, "--stack"},
		{"", "instance export shop out", 1, "has not been deployed"},
		{"", "instance show ..", 1, `no instance ".."`},
		{"", "instance show shop/revisions?x", 1, `no instance "shop/revisions?x"`},
		{"", "run logs shop", 2, "RUN must be a number"},
		{"", "run show 99", 1, "no run 99"},
		{"", "token revoke " + password, 2, "not the token"},
		{"", "audit search --since never", 2, "--since takes a date"},
	} {
		cmd := w.Command(strings.Fields(c.line)...)
		cmd.Env = append(cmd.Env, strings.Fields(c.env)...)
		output := w.Start(cmd)()
		assert.Equal(t, c.status, output.Status, c.line)
		assert.Contains(t, output.Stderr, c.text, c.line)
		assert.NotContains(t, output.Stderr, password, c.line)
		assert.Empty(t, output.Stdout, c.line)
	}
	assert.NoDirExists(t, w.Path("out"))
	assert.Len(t, lo.Must(w.Runs(t.Context(), model.RunQuery{})).Items, 1)

	for _, c := range []struct {
		typed  string
		status model.InstanceStatus
	}{{"yes", model.InstanceAwaitingApproval}, {"shop", model.InstanceDestroyed}} {
		cmd, screen := w.Command("instance", "destroy", "shop"), testkit.NewScreen(t)
		terminal := lo.Must(pty.Start(cmd))
		go func() { _, _ = io.Copy(screen, terminal) }()
		screen.Await("Type shop to confirm")
		lo.Must(terminal.WriteString(c.typed + "\n"))
		assert.Equal(t, c.typed == "shop", cmd.Wait() == nil)
		require.NoError(t, terminal.Close())
		assert.Equal(t, c.status, lo.Must(w.Instance(t.Context(), "shop")).Status)
	}
}

func TestATerminalAsksBeforeARemoval(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	w.AwaitSuccess(w.Order(forShop("shop", "dev", nil)))
	for _, c := range []struct{ typed, path string }{{"", "index.txt"}, {"yes", "moved.txt"}} {
		cmd, screen := w.Command("instance", "set", "shop", "-c", "path=moved.txt", "--wait"), testkit.NewScreen(t)
		terminal := lo.Must(pty.Start(cmd))
		go func() { _, _ = io.Copy(screen, terminal) }()
		screen.Await("REPLACE page")
		screen.Await("Type yes to go ahead")
		lo.Must(terminal.WriteString(c.typed + "\n"))
		assert.Equal(t, c.typed == "yes", cmd.Wait() == nil)
		require.NoError(t, terminal.Close())
		assert.Contains(t, w.FilesOf("shop"), c.path)
		assert.Empty(t, w.Show("shop").OpenRuns)
	}
}

func TestOtherPeoplesTextCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	const hostile = "a\x1b[2Jb\u009b2Jc\u202ed\re\x7f"
	printed := w.Run("instance", "create", "site", "shop", "--team", "shop", "-c", "text="+hostile, "--preview").String()
	printed += w.Run("run", "confirm", "1", "--wait").String()
	w.Run("token", "create", hostile)
	for _, line := range []string{
		"instance show shop", "instance show shop --json", "instance history shop", "run show 1", "run logs 1", "run logs 1 --json",
		"token list", "audit search", "audit export",
	} {
		printed += w.Run(strings.Fields(line)...).String()
	}
	assert.Contains(t, printed, "2Jb")
	assert.NotRegexp(t, "[\x1b\u009b\u202e\r\x7f]", printed)
	assert.Equal(t, hostile, shown(w, "shop").Parameters["text"])
}

func TestTokensAndHealth(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	token := model.Token{Secret: strings.TrimSuffix(w.Run("token", "create", "deploy bot", "--group", "creator", "--group", "editor").Stdout, "\n")}
	assert.Regexp(t, `(?s)deploy bot \(service\).*shop: +create, edit`, w.Succeed(w.CommandAs(token, "whoami")).Stdout)
	listed := w.Run("token", "list", "--json")
	assert.NotContains(t, listed.Stdout, token.Secret)
	w.Run("token", "revoke", testkit.Decode[[]model.Token](t, listed)[0].ID)
	assert.Contains(t, w.Start(w.CommandAs(token, "whoami"))().Stderr, "revoked")

	// Only an API token counts, and only in the header.
	assert.Equal(t, http.StatusUnauthorized, send(w, "", "GET /me", "", "Cookie", "token="+testkit.AdminToken).status)
	_, link, _ := strings.Cut(w.Server.Link, "token=")
	assert.Equal(t, http.StatusUnauthorized, send(w, link, "GET /me", "").status)

	assert.Contains(t, w.Run("health").Stdout, "no problems")
	w.Write(".", testkit.Files{"catalog.yaml": "templets: []\n"})
	w.Server.Log.Await("templets")
	assert.Contains(t, w.Fail("health"), "templets")
}
