package browser_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestFormsWithoutTheScript(t *testing.T) {
	w := newWorld(t, "service", serviceEntry+guardrails).serve()
	admin := w.admin()
	parameters := func() map[string]string {
		return testkit.Decode[struct{ Parameters map[string]string }](t, w.Run("instance", "show", "first", "--json")).Parameters
	}

	// Each mistake gets its message at its own field, all at once, and what was typed stays.
	wrong := fields{"name": "Not A Name", "lifetime": "90d", "parameters.replicas": "many", "parameters.size": "huge", "parameters.greeting": "a\x00b"}
	refused := admin.get("/templates/service/new").press("Preview", wrong).has(http.StatusUnprocessableEntity)
	for name, message := range map[string]string{
		"name": "lower-case", "lifetime": "at most 30d", "parameters.replicas": "from 1 to 5", "parameters.size": "small", "parameters.greeting": "NUL",
	} {
		require.Contains(t, textOf(refused.byID("f-"+name+"-notes")), message)
		require.Equal(t, strings.ReplaceAll(wrong[name], "\x00", "\uFFFD"), refused.input(name))
	}
	refused.press("Preview", fields{"parameters.greeting": strings.Repeat("x", 1<<20)}).has(http.StatusRequestEntityTooLarge).shows("limit")
	for _, path := range []string{"/runs/x", "/runs?cursor=x", "/instances?search=%00", "/instances/%ff", "/audit?since=soon", "/static/none", "/nowhere"} {
		require.Contains(t, []int{400, 404, 422}, admin.get(path).shows("Stackyard").status, path)
	}

	// A double click makes one run. The same form with other values is another request.
	form := admin.get("/templates/service/new")
	created := form.press("Preview", fields{"name": "first"})
	require.Equal(t, created.path, form.press("Preview", fields{"name": "first"}).path)
	again := form.press("Preview", fields{"name": "first", "parameters.replicas": "4"})
	require.NotEqual(t, created.path, again.path)
	again.rested().follow("Change the values").press("Preview", fields{"parameters.replicas": "3"}).deploy()
	form.press("Preview", fields{"name": "first", "parameters.replicas": "5"}).has(http.StatusConflict).shows("already has this name")

	// A value that no browser would send back as it is survives an edit of something else.
	w.Run("instance", "set", "first", "-c", "greeting=\nline\r\nends ", "-c", `hosts=[" padded ", ""]`, "--wait")
	before := parameters()
	mine, theirs := admin.get("/instances/first/edit"), admin.get("/instances/first/edit")
	w.publish("v1.1.0")
	theirs.press("Preview", fields{"parameters.size": "large", "version": "v1.1.0"}).deploy()

	// An edit from a stale form is refused. Sent again, it keeps the colleague's.
	stale := mine.press("Preview", fields{"parameters.replicas": "5"}).has(http.StatusConflict).shows("has changed since you began")
	require.Equal(t, "large", stale.input("parameters.size"))
	stale.press("Preview").deploy()
	admin.get("/instances/first").shows("service v1.1.0")
	before["size"], before["replicas"] = "large", "5"
	require.Equal(t, before, parameters())

	admin.get("/instances/first/history").follow("Go back to this").shows("not the data").press("Preview").deploy()
	require.Equal(t, "3", parameters()["replicas"])
	admin.get("/instances/first/destroy").press("Destroy first", fields{"confirm": "second"}).has(http.StatusUnprocessableEntity)
	require.Len(t, w.deployed(), 1)
}

func TestAStreamGoesOnFromItsLastEvent(t *testing.T) {
	w := newWorld(t, "service", serviceEntry).serve()
	admin, gate := w.admin(), testkit.NewGate(t)
	running := admin.get("/templates/service/new").press("Create without a preview", fields{"name": "slow", "parameters.gate": gate.URL})
	gate.Await()
	require.Contains(t, admin.get(running.path).body, `<noscript><meta http-equiv="refresh"`)
	gate.Open()
	running.rested().shows("Succeeded")

	linesAfter := func(id int) (lines []string, last int) {
		for _, m := range messagesOf(t, admin.send(http.MethodGet, running.path+"/events?after=0", nil, "Last-Event-ID", strconv.Itoa(id))) {
			lines = append(lines, m.Lines...)
			last, _ = strconv.Atoi(m.ID)
		}
		return lines, last
	}
	all, last := linesAfter(0)
	require.Equal(t, admin.get(running.path+"/log").body, strings.Join(all, "\n")+"\n")
	rest, _ := linesAfter(last / 2)
	require.NotEmpty(t, rest)
	require.Less(t, len(rest), len(all))
	require.Equal(t, all[len(all)-len(rest):], rest)
}

func TestLookingAfterAnInstance(t *testing.T) {
	w := newWorld(t, "service", strings.Replace(serviceEntry+guardrails, "    teams: [shop]\n", "", 1)).serve()
	admin := w.admin()
	admin.get("/templates/service/new").press("Preview", fields{"name": "kept"}).rested().press("Discard").shows("Nothing was changed.")
	admin.create("service", fields{"name": "kept", "lifetime": "2d"}).shows("Succeeded")
	manage := func() *page { return admin.get("/instances/kept/manage") }

	manage().press("Extend", fields{"by": "soon"}).has(http.StatusUnprocessableEntity).shows("Extend by: Give a time")
	manage().press("Extend", fields{"by": "14d"}).shows("The expiry has been put off.", "2 weeks from now")
	manage().press("Transfer").shows("team other")
	admin.get("/instances?team=shop").shows("No instance matches")
	admin.get("/instances?team=other&search=kep&status=ready").follow("kept")

	notes, err := filepath.Glob(filepath.Join(w.Home, "files", "*", "*", "greeting.txt"))
	require.NoError(t, err)
	require.Len(t, notes, 1)
	require.NoError(t, os.WriteFile(notes[0], []byte("by hand"), 0o600))
	manage().press("Check for drift").rested().shows("has changed 1 resource")
	admin.get("/instances/kept").shows("It has drifted").press("Repair drift").deploy()
	require.Equal(t, "hello", testkit.Read(t, notes[0]))
	manage().press("Unlock").rested().shows("Succeeded")

	// It leaves the portal with its stack, and comes back.
	exported := manage().press("Export").rested()
	require.NoError(t, os.WriteFile(w.Path("kept.tar.gz"), []byte(exported.press("Download the project").body), 0o600))
	require.Contains(t, w.Succeed(w.Program("tar", "-tzf", "kept.tar.gz")).Stdout, "Pulumi.yaml")
	keys := exported.press("Reveal how to open its stack")
	shown := func(label string) string {
		_, after, _ := strings.Cut(textOf(keys.root), label)
		value, _, _ := strings.Cut(after, "Copy")
		return value
	}
	manage().press("Forget", fields{"confirm": "kept"}).shows("has forgotten", "No instances yet")
	admin.get("/instances/kept").shows("Forgotten", "were left as they were")
	adoption := fields{"name": "back", "stack": shown("--stack"), "passphrase": shown("PULUMI_CONFIG_PASSPHRASE")}
	admin.get("/templates/service/adopt").press("Preview", adoption).rested().shows("This changes no resources.").deploy()
	admin.get("/instances/back").shows("Ready", "hello")
}

func TestListsHavePages(t *testing.T) {
	w := newWorld(t, "service", serviceEntry).serve("--workers", "1")
	admin, gate := w.admin(), testkit.NewGate(t)
	form := admin.get("/templates/service/new")
	for i := range 27 {
		form.press("Create without a preview", fields{"name": "item-" + strconv.Itoa(10+i), "parameters.gate": gate.URL}).has(http.StatusOK)
	}
	gate.Await()
	second := admin.get("/instances?search=item").shows("item-10", "item-34").follow("Next page").shows("item-35", "item-36")
	require.NotContains(t, second.body, "item-34")
	address, err := url.Parse(second.path)
	require.NoError(t, err)
	require.Equal(t, "item", address.Query().Get("search"))
	admin.get("/runs").follow("Next page").shows("item-10").follow("First page").shows("item-36")
	gate.Open()
	w.Server.Stop()
}

// The script swaps only the form when a choice changes, so the warning must be inside it.
func TestTheFormWarnsOfAFullQuota(t *testing.T) {
	t.Parallel()
	admin := newWorld(t, "service", serviceEntry+`teams: [{name: shop, quota: {targets: {dev: 0}}}]
targets: [{name: dev}, {name: prod}]`).serve().admin()
	require.Contains(t, textOf(admin.get("/templates/service/new?target=dev").byID("form")), "may have no instances on dev")
	require.NotContains(t, textOf(admin.get("/templates/service/new?target=prod").byID("form")), "quota")
}
