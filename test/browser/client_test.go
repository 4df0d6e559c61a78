package browser_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// client is a browser that runs no script.
type client struct {
	t    testing.TB
	base string
	http *http.Client
	// seen has every response.
	seen []*page
}

type page struct {
	client *client
	status int
	header http.Header
	path   string
	body   string
	root   *html.Node
}

// fields are values for a form, by the names of its inputs.
type fields map[string]string

func (w *world) stranger() *client {
	jar, err := cookiejar.New(nil)
	require.NoError(w.T, err)
	return &client{t: w.T, base: w.URL, http: &http.Client{Jar: jar}}
}

func (w *world) admin() *client {
	c := w.stranger()
	c.get("/signin").press("Sign in", fields{"token": testkit.AdminToken}).shows("Sign out")
	return c
}

func (w *world) member(group string) *client {
	c := w.stranger()
	w.Expect(group)
	c.get("/signin/start").shows(group + "@example.com")
	return c
}

// staying does not follow redirects.
func (c *client) staying() *client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{t: c.t, base: c.base, http: &http.Client{Jar: c.http.Jar, CheckRedirect: stay}}
}

// send takes headers as names and values in turn.
func (c *client) send(method, path string, form url.Values, headers ...string) *page {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, strings.NewReader(form.Encode()))
	require.NoError(c.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := c.http.Do(request)
	require.NoError(c.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	p := &page{client: c, status: response.StatusCode, header: response.Header, path: response.Request.URL.RequestURI(), body: string(body)}
	p.root, err = html.ParseWithOptions(strings.NewReader(p.body), html.ParseOptionEnableScripting(false))
	require.NoError(c.t, err)
	c.seen = append(c.seen, p)
	return p
}

func (c *client) get(path string) *page {
	c.t.Helper()
	return c.send(http.MethodGet, path, nil)
}

// create gives the page of a new instance's run, once that has come to rest.
func (c *client) create(template string, values fields) *page {
	c.t.Helper()
	return c.get("/templates/"+template+"/new").press("Create without a preview", values).rested()
}

func (c *client) csrf() string { return c.get("/tokens").input("csrf") }

func attribute(node *html.Node, name string) (string, bool) {
	i := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name })
	if i < 0 {
		return "", false
	}
	return node.Attr[i].Val, true
}

func valueOf(node *html.Node, name string) string {
	value, _ := attribute(node, name)
	return value
}

func rawText(node *html.Node) string {
	var text strings.Builder
	for child := range node.Descendants() {
		if child.Type == html.TextNode {
			text.WriteString(child.Data)
		}
	}
	return text.String()
}

func textOf(node *html.Node) string { return strings.Join(strings.Fields(rawText(node)), " ") }

func (p *page) find(what string, matches func(*html.Node) bool) *html.Node {
	p.client.t.Helper()
	for node := range p.root.Descendants() {
		if node.Type == html.ElementNode && matches(node) {
			return node
		}
	}
	p.client.t.Fatalf("%s (%d) has no %s: %s", p.path, p.status, what, textOf(p.root))
	return nil
}

func (p *page) byID(id string) *html.Node {
	p.client.t.Helper()
	return p.find("#"+id, func(node *html.Node) bool { return valueOf(node, "id") == id })
}

func (p *page) shows(texts ...string) *page {
	p.client.t.Helper()
	for _, text := range texts {
		require.Contains(p.client.t, textOf(p.root), text, "on %s (%d)", p.path, p.status)
	}
	return p
}

func (p *page) has(status int) *page {
	p.client.t.Helper()
	require.Equal(p.client.t, status, p.status, "%s: %s", p.path, textOf(p.root))
	return p
}

func (p *page) input(name string) string { return entered(p.root).Get(name) }

// entered gives what a browser would send for the controls inside a node.
func entered(form *html.Node) url.Values {
	values := url.Values{}
	for node := range form.Descendants() {
		name, kind := valueOf(node, "name"), valueOf(node, "type")
		_, checked := attribute(node, "checked")
		_, selected := attribute(node, "selected")
		switch {
		case node.Type != html.ElementNode:
		case node.Data == "textarea":
			values.Set(name, strings.ReplaceAll(rawText(node), "\n", "\r\n"))
		case node.Data == "option" && (selected || !values.Has(valueOf(node.Parent, "name"))):
			values.Set(valueOf(node.Parent, "name"), valueOf(node, "value"))
		case node.Data == "input" && (checked || kind != "checkbox" && kind != "radio"):
			values.Add(name, valueOf(node, "value"))
		}
	}
	return values
}

// press sends the form of the button that has this text.
func (p *page) press(text string, changes ...fields) *page {
	p.client.t.Helper()
	button := p.find("button "+text, func(node *html.Node) bool { return node.Data == "button" && textOf(node) == text })
	form := button
	if id, has := attribute(button, "form"); has {
		form = p.byID(id)
	}
	for form.Data != "form" {
		form = form.Parent
	}
	values := entered(form)
	all := fields{valueOf(button, "name"): valueOf(button, "value")}
	for _, change := range changes {
		maps.Copy(all, change)
	}
	for name, value := range all {
		values.Set(name, value)
	}
	action, has := attribute(button, "formaction")
	if !has {
		action = valueOf(form, "action")
	}
	return p.client.send(http.MethodPost, action, values)
}

func (p *page) follow(text string) *page {
	p.client.t.Helper()
	link := p.find("link "+text, func(node *html.Node) bool { return node.Data == "a" && textOf(node) == text })
	return p.client.get(valueOf(link, "href"))
}

// rested waits until the run on this page has ended or needs someone, and loads the page again.
func (p *page) rested() *page {
	p.client.t.Helper()
	p.has(http.StatusOK).client.get(p.path + "/events").has(http.StatusOK)
	return p.client.get(p.path)
}

// deploy confirms a preview, and requires that the run succeeds.
func (p *page) deploy() *page {
	p.client.t.Helper()
	return p.rested().press("Deploy").rested().shows("Succeeded")
}
