package browser_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const password = "correct-horse-battery"

func TestAnInstanceFromSignInToDestroy(t *testing.T) {
	w := newWorld(t, "service", serviceEntry).serve()
	b := w.openTab()

	// What a chat program does to a link leaves it working.
	w.stranger().get(strings.TrimPrefix(w.Server.Link, w.URL)).has(http.StatusOK)
	b.open(w.Server.Link)
	b.sees("h1", "Catalog")
	perform(b, chromedp.KeyEvent(kb.Tab))
	require.Equal(t, "Skip to the content", b.read("document.activeElement.innerText"))

	createAndWatch(w, b)
	editWithAReplacement(w, b)
	upgradeToANewTag(w, b)
	failAndRetry(w, b)

	b.click("Manage")
	b.click("Destroy")
	b.fill("Type first to confirm", "firs")
	require.Equal(t, "false", b.read(input("Type first")+".validity.valid"))
	b.fill("Type first to confirm", "first")
	b.pressEnter()
	b.sees("#headline", "Deleted 2 resources.")
	require.Empty(t, w.deployed())
	b.click("Open first")
	b.sees("h1", "first Destroyed")

	b.navigateBy(b.pointAt("button", "Sign out"))
	b.open(w.Server.Link)
	b.sees("#refusal", "already used")
}

func createAndWatch(w *world, b *tab) {
	gate := testkit.NewGate(w.T)
	b.click("service")
	b.click("Create an instance")
	b.fill("Name", "first")
	b.fill("Greeting", "good morning")
	b.fill("File", "NOT ALLOWED")
	b.addRow("Hosts")
	b.fill("Hosts, row 2", "b.test")
	b.fill("Gate", gate.URL)
	b.fill("Password", password)
	b.toggle("large")
	b.toggle("Public")
	b.click("Preview")

	b.sees(".field.wrong", "File", "Use letters and dots.")
	b.await(`document.activeElement.id === "refusal"`)
	require.Equal(w.T, "good morning", b.read(input("Greeting")+".value"))
	require.Empty(w.T, b.read(input("Password")+".value"))
	b.sees("main", "Enter this again")
	b.fill("Password", password)
	b.fill("File", "greeting.txt")
	b.pressEnter()
	b.sees("#headline", "This will create 2 resources.")
	require.Empty(w.T, w.deployed())

	b.click("Deploy")
	b.read("window.sameDocument = true")
	gate.Await()
	b.sees("#steps", "note File Done", "server Thing Running")
	b.sees("#log", "note")
	gate.Open()
	b.sees("#headline", "Created 2 resources.")
	require.Equal(w.T, "true", b.read("window.sameDocument"))
	require.Equal(w.T, map[string]string{"greeting.txt": "good morning"}, w.deployed())

	b.click("Open first")
	b.sees("#outputs", "good morning", `"hosts": [ "a.test", "b.test" ]`, `"public": false`, `"size": "large"`)
	require.NotContains(w.T, b.read("document.documentElement.outerHTML"), password)
	b.click("Reveal")
	b.sees("#outputs", "user:"+password)
}

func editWithAReplacement(w *world, b *tab) {
	b.click("Edit")
	b.fill("File", "moved.txt")
	b.click("Preview")
	b.sees(".verdict", "This will replace 1 resource.", "will be lost")
	require.NotContains(w.T, b.read(`document.querySelector("#steps").innerText`), "moved.txt")
	b.toggle("1 property")
	b.sees(".step.replace", "greeting.txt", "moved.txt", "forces replacement")
	b.click("Deploy")
	b.sees("#headline", "Replaced 1 resource.")
	require.Equal(w.T, map[string]string{"moved.txt": "good morning"}, w.deployed())
}

func upgradeToANewTag(w *world, b *tab) {
	w.publish("v2.0.0", "config:\n", "config:\n  audience: {type: string}\n", "content: ${greeting}", "content: ${greeting}, ${audience}")
	// Asking for a version makes the portal look at the repository now.
	b.open("/templates/service?version=v2.0.0")
	b.open("/instances/first")
	b.sees("main", "A newer version exists: v2.0.0")

	b.click("Edit")
	b.fill("Greeting", "good day")
	const key = "-----BEGIN KEY-----\npasted before the version\n"
	b.paste("Password", key)
	b.read(input("Version") + ".focus()")
	perform(b, chromedp.KeyEvent(kb.ArrowUp))
	b.sees("form.sheet", "Audience Needs a value")
	require.Equal(w.T, "version", b.read("document.activeElement.name"))
	require.Equal(w.T, key, b.read(input("Password")+".value"))
	b.fill("Password", "")
	b.fill("Audience", "world")
	b.click("Preview")
	b.sees("#headline", "This will update 1 resource.")
	b.sees("#changed", "v1.0.0 v2.0.0", "world")
	b.click("Deploy")
	b.sees("#headline", "Updated 1 resource.")
	require.Equal(w.T, map[string]string{"moved.txt": "good day, world"}, w.deployed())
	b.click("Open first")
	b.click("Reveal")
	b.sees("#outputs", "user:"+password)
}

func failAndRetry(w *world, b *tab) {
	var mended atomic.Bool
	flaky := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if !mended.Load() {
			panic(http.ErrAbortHandler)
		}
	}))
	defer flaky.Close()
	b.click("Edit")
	b.fill("Gate", flaky.URL)
	b.click("Preview")
	b.click("Deploy")
	b.sees("h1", "Failed")
	b.sees("#steps", "server Thing Failed", "EOF")

	b.click("Open first")
	b.sees("h1", "first Failed")
	b.sees("#requested", flaky.URL)
	require.NotContains(w.T, b.read(`document.querySelector("#parameters").innerText`), flaky.URL)
	mended.Store(true)
	b.click("Retry")
	b.click("Deploy")
	b.sees("#headline", "Updated 1 resource.")
	b.click("Open first")
	b.sees("h1", "first Ready")
	b.sees("#parameters", flaky.URL)
}

func TestSingleSignOnAndASecondPersonsApproval(t *testing.T) {
	w := newWorld(t, "service", serviceEntry+guardrails).serveWithSignOn()
	asker, releaser := w.openTab(), w.openTab()

	asker.open("/templates/service/new")
	w.Expect("lead")
	asker.click("Sign in with single sign-on")
	asker.sees(".account", "lead@example.com")
	asker.sees("form.sheet", "Lifetime", "Size")
	asker.fill("Name", "checkout")
	asker.toggle("prod")
	// On prod nothing expires, and the size is fixed.
	asker.await(`!/Lifetime|Size/.test(document.querySelector("form.sheet").innerText)`)
	asker.click("Preview")
	asker.click("Ask for approval")
	asker.sees(".verdict", "It can be approved by releaser")
	require.Equal(t, "undefined", asker.read(withText("button", "Approve")))

	releaser.open("/approvals")
	w.Expect("releaser")
	releaser.click("Sign in with single sign-on")
	releaser.click("Create from service")
	releaser.sees("#headline", "This will create 2 resources.")
	require.Empty(t, w.deployed())
	releaser.fill("Comment", "Fine by me")
	releaser.click("Approve")

	asker.sees(".verdict", "Created 2 resources.", "Approved by releaser@example.com")
	require.Len(t, w.deployed(), 1)
	asker.open("/audit?search=approved")
	asker.sees("table", "releaser@example.com", "Fine by me")
	releaser.open("/instances/checkout")
	releaser.sees("h1", "Not found")
}
