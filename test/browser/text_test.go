package browser_test

import (
	"encoding/csv"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
)

// crawl loads every page that links lead to, and each run's stream.
func (c *client) crawl() {
	c.t.Helper()
	queue, known := []string{"/"}, map[string]bool{"/": true}
	for ; len(queue) > 0; queue = queue[1:] {
		p := c.get(queue[0]).has(http.StatusOK)
		if strings.Contains(p.body, `id="headline"`) && strings.HasPrefix(p.path, "/runs/") {
			c.get(p.path + "/events").has(http.StatusOK)
		}
		for node := range p.root.Descendants() {
			if path, _, _ := strings.Cut(valueOf(node, "href"), "#"); node.Data == "a" && strings.HasPrefix(path, "/") && !known[path] {
				queue, known[path] = append(queue, path), true
			}
		}
	}
	require.Greater(c.t, len(known), 20)
}

func requireInert(t *testing.T, where string, root *html.Node) {
	t.Helper()
	for node := range root.Descendants() {
		for _, a := range node.Attr {
			assert.False(t, a.Key == "class" && strings.Contains(a.Val, "injected") || a.Key == "style" || strings.HasPrefix(a.Key, "on"), "%s: <%s %s>", where, node.Data, a.Key)
			if a.Key == "href" || a.Key == "src" {
				assert.Regexp(t, `^([/#?]|https://(docs|site)\.test/)`, a.Val, where)
			}
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const typed = `</textarea></pre>"'><i class=injected>{{.CSRF}}`
	w := newWorld(t, "hostile", "templates: [{name: hostile, source: $REPO, tags: ['<i class=injected>']}]").serve()
	admin := w.admin()

	readme := admin.get("/templates/hostile").shows("<b class=injected>Title</b>", "Plain heading", "a script", "a tracker")
	require.Contains(t, readme.body, `<a href="https://docs.test/guide">a real link</a>`)
	require.NotContains(t, readme.body, `<a href="/signout"`)
	refused := admin.get("/templates/hostile/new").press("Preview", fields{"name": typed, "parameters.text": typed}).has(http.StatusUnprocessableEntity)
	require.Equal(t, typed, refused.input("name"))
	refused.press("Preview", fields{"name": "victim"}).deploy().shows("<u class=injected>")
	admin.get("/instances/victim").shows(typed, "<s class=injected>", "javascript:alert(1)")
	admin.get("/instances/victim/edit").press("Preview", fields{"parameters.text": typed + "\n" + typed}).deploy()
	require.Equal(t, typed+"\n"+typed, w.deployed()["text.txt"])
	admin.get("/tokens").press("Make a token", fields{"name": typed}).shows(typed)
	admin.get("/tokens").press("Make a token", fields{"name": "=1+1"})
	for _, path := range []string{"/?search=", "/instances?search=", "/instances?team=", "/runs?status=", "/audit?instance=", "/instances/", "/templates/hostile?version="} {
		require.Less(t, admin.get(path+url.QueryEscape(typed)).status, 500, path)
	}
	admin.crawl()

	for _, p := range admin.seen {
		if strings.HasPrefix(p.header.Get("Content-Type"), "text/html") {
			requireInert(t, p.path, p.root)
		}
		for _, message := range messagesOf(t, p) {
			rows, err := html.Parse(strings.NewReader(message.Rows))
			require.NoError(t, err)
			requireInert(t, p.path, rows)
		}
	}

	records, err := csv.NewReader(strings.NewReader(admin.get("/audit?search=token-created").follow("CSV").body)).ReadAll()
	require.NoError(t, err)
	require.Len(t, records, 3)
	require.Regexp(t, `^'=1\+1 `, records[1][8])
	require.Contains(t, records[2][8], typed)
	var entries []struct{ Detail string }
	require.NoError(t, json.Unmarshal([]byte(admin.get("/audit?search=token-created").follow("JSON").body), &entries))
	require.Len(t, entries, 2)
	require.Regexp(t, `^=1\+1 `, entries[0].Detail)
}

type message struct {
	ID, Rows string
	Lines    []string
}

// messagesOf reads a stream of server-sent events. Any other page has none.
func messagesOf(t *testing.T, p *page) (messages []message) {
	t.Helper()
	if p.header.Get("Content-Type") != "text/event-stream" {
		return nil
	}
	for block := range strings.SplitSeq(p.body, "\n\n") {
		if id, data, is := strings.Cut(block, "\ndata: "); is {
			m := message{ID: strings.TrimPrefix(id, "id: ")}
			require.NoError(t, json.Unmarshal([]byte(data), &m))
			messages = append(messages, m)
		}
	}
	return messages
}

func TestASecretParameterIsOnNoPage(t *testing.T) {
	w := newWorld(t, "service", serviceEntry).serve()
	admin := w.admin()
	secret := fields{"name": "vault", "secrets.password": password}
	admin.get("/templates/service/new").press("Update the form for these choices", secret)
	admin.get("/templates/service/new").press("Preview", secret, fields{"parameters.replicas": "9"}).has(http.StatusUnprocessableEntity).
		press("Preview", secret, fields{"parameters.replicas": "3"}).deploy()
	admin.get("/instances/vault/edit").shows("keep the present secret").press("Preview", fields{"secrets.password": password + "-2"}).deploy()
	admin.crawl()
	for _, p := range admin.seen {
		require.NotContains(t, p.body+p.path, password, p.path)
	}
	require.NotContains(t, w.Server.Log.String(), password)

	admin.get("/instances/vault").press("Reveal").shows("user:" + password + "-2")
	admin.get("/audit").shows("revealed")
	admin.get("/instances/vault/edit").press("Preview", fields{"unset.password": "on"}).deploy()
	require.NotContains(t, admin.get("/instances/vault").press("Reveal").shows("user:").body, password)
}
