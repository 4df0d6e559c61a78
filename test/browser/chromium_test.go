package browser_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience bounds a wait for something that a broken page would never show.
const patience = 3 * time.Minute

// tab is a Chromium of its own. Its test fails if a page logs an error, such as a breach of the content security policy.
type tab struct {
	t    testing.TB
	ctx  context.Context
	base string
}

func (w *world) openTab() *tab {
	t := w.T
	t.Helper()
	binary, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	require.NoError(t, err, "install Chromium, or set CHROMIUM to its path")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(binary), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Drawing an animation without a GPU would take a core for as long as a page is watched.
		chromedp.Flag("force-prefers-reduced-motion", true), chromedp.Flag("disable-lcd-text", true),
		// Without it, Chromium drops the keys and clicks that come before a page's first frame.
		chromedp.Flag("allow-pre-commit-input", true),
		// Chromium refuses to start as root with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	messages, complaints := chromedp.Console(ctx), make(chan []string)
	go func() {
		var all []string
		for message, err := range messages {
			// Chromium also logs the status of a form that is shown again, and of a page that says "not found".
			if err == nil && message.Type != chromedp.ConsoleDebug && !strings.Contains(message.Text, "responded with a status of 4") {
				all = append(all, message.Text)
			}
		}
		complaints <- all
	}()
	t.Cleanup(func() {
		closeTab()
		release()
		assert.Empty(t, <-complaints, "the console")
	})
	return &tab{t: t, ctx: ctx, base: w.URL}
}

func perform[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

// script fills each %s of a JavaScript expression with quoted text.
func script(format string, texts ...string) string {
	quoted := make([]any, len(texts))
	for i, text := range texts {
		quoted[i], _ = json.Marshal(text)
	}
	return fmt.Sprintf(format, quoted...)
}

func (b *tab) read(expression string) string {
	b.t.Helper()
	return perform(b, chromedp.Evaluate[string]("String("+expression+")"))
}

func (b *tab) open(path string) {
	b.t.Helper()
	perform(b, chromedp.Navigate(b.base+strings.TrimPrefix(path, b.base)))
}

// await returns when an expression is true, on this page or on one that it leads to.
func (b *tab) await(condition string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	watch := chromedp.Evaluate[bool](`new Promise((resolve) => {
		const check = () => document.readyState === "complete" && (`+condition+`) && resolve(true);
		new MutationObserver(check).observe(document, {subtree: true, childList: true, attributes: true});
		document.addEventListener("readystatechange", check);
		document.addEventListener("focusin", check);
		check();
	})`, chromedp.EvalAwaitPromise)
	for ctx.Err() == nil {
		// Leaving a page ends its promise with an error.
		if _, err := chromedp.Run(ctx, watch); err == nil {
			return
		}
	}
	b.t.Fatalf("never true: %s\n%s", condition, b.read("location.href + '\\n' + document.body.innerText"))
}

// sees waits for the first element that matches a selector to show each text.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(script(`document.querySelector(%s)?.innerText.replace(/\s+/g, " ").includes(%s)`, selector, text))
	}
}

func withText(selector, text string) string {
	return script(`[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.innerText.trim().startsWith(%s))`, selector, text)
}

func (b *tab) pointAt(selector, text string) chromedp.Action[chromedp.Void] {
	b.t.Helper()
	b.await(withText(selector, text))
	point := perform(b, chromedp.Evaluate[[]float64](`((e) => {
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+withText(selector, text)+`)`))
	return chromedp.MouseClickXY(point[0], point[1])
}

func (b *tab) navigateBy(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, action)
	require.NoError(b.t, err)
}

// click uses the mouse on the link or the button that starts with this text, and waits for the next page.
func (b *tab) click(text string) {
	b.t.Helper()
	b.navigateBy(b.pointAt("main a, main button", text))
}

// toggle clicks a label or a summary.
func (b *tab) toggle(text string) {
	b.t.Helper()
	perform(b, b.pointAt("label, summary", text))
}

func input(label string) string {
	return "(" + withText("label", label) + "?.control ?? " + script(`[...document.querySelectorAll("[aria-label]")].find((e) => e.ariaLabel === %s)`, label) + ")"
}

// addRow gives a list or a map one more.
func (b *tab) addRow(label string) {
	b.t.Helper()
	b.await(input("Add a row to " + label))
	b.read(input("Add a row to "+label) + ".click()")
}

// choose picks an option of the select that has this label.
func (b *tab) choose(label, value string) {
	b.t.Helper()
	b.await(input(label) + script(`?.querySelector("option[value=" + JSON.stringify(%s) + "]")`, value))
	b.read(input(label) + script(".value = %s, ", value) + input(label) + `.dispatchEvent(new Event("change", {bubbles: true}))`)
}

// fill types over the text of the input that has this label.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.await(input(label))
	b.read(input(label) + ".focus(), " + input(label) + ".select()")
	perform(b, chromedp.KeyEvent(kb.Delete+text))
}

// paste tells the page of a paste, since a headless browser has no clipboard.
func (b *tab) paste(label, text string) {
	b.t.Helper()
	b.await(input(label))
	b.read(input(label) + script(`.dispatchEvent((() => {
		const clipboardData = new DataTransfer();
		clipboardData.setData("text", %s);
		return new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true });
	})())`, text))
}

func (b *tab) pressEnter() {
	b.t.Helper()
	b.navigateBy(chromedp.KeyEvent(kb.Enter))
}
