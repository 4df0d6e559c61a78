package clients_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

type exported struct{ Folder, Stack, Backend, Passphrase string }

// pulumi runs the stock CLI with only what an export says.
func pulumi(w *portaltest.World, export exported, args ...string) testkit.Output {
	w.T.Helper()
	cmd := w.PulumiCommand(export.Folder, append(args, "--stack", export.Stack)...)
	cmd.Env = append(cmd.Env, "PULUMI_BACKEND_URL="+export.Backend, "PULUMI_CONFIG_PASSPHRASE="+export.Passphrase)
	return w.Succeed(cmd)
}

func TestAnInstanceLeavesForTheStockCLIAndIsAdoptedAgain(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	w.Run("instance", "create", "site", "shop", "--team", "shop", "-c", "text=007", "--secret", "password="+password, "--wait")
	stack := shown(w, "shop").Stack

	w.Write("taken", testkit.Files{"Pulumi.yaml": "mine"})
	assert.Contains(t, w.Fail("instance", "export", "shop", "taken"), "taken is not empty")
	assert.Contains(t, w.Fail("instance", "export", "shop", "taken/Pulumi.yaml"), "name a new or empty folder")
	assert.Equal(t, testkit.Files{"Pulumi.yaml": "mine"}, testkit.ReadTree(t, w.Path("taken")))

	export := testkit.Decode[exported](t, w.Run("instance", "export", "shop", "out", "--json"))
	assert.Equal(t, "out", export.Folder)
	assert.ElementsMatch(t, []string{"Pulumi.yaml", "Pulumi." + export.Stack + ".yaml", "README.md"}, slices.Collect(maps.Keys(testkit.ReadTree(t, w.Path("out")))))
	w.RequireNowhere(password, w.Path("out"))
	w.RequireNowhere(export.Passphrase, w.Path("out"))
	w.AddOfficialHosts()
	w.Run("plugin", "install")
	pulumi(w, export, "preview", "--expect-no-changes")
	assert.JSONEq(t, `{"content": "first 007", "login": "`+password+`"}`, pulumi(w, export, "stack", "output", "--json", "--show-secrets").Stdout)

	w.Write(".", testkit.Files{"passphrase": export.Passphrase + "\n"})
	adopt := []string{"instance", "adopt", "site", "again", "--team", "shop", "--stack", stack, "--passphrase-file", "passphrase",
		"-c", "text=007", "--secret", "password=" + password, "--yes"}
	assert.Contains(t, w.Fail(adopt...), "Instance shop already owns")
	w.Run("instance", "forget", "shop", "--yes")

	refused := w.Start(w.Command(append(adopt, "-c", "path=moved.txt", "--json")...))()
	require.Equal(t, 1, refused.Status, refused)
	assert.Contains(t, refused.Stderr, "--yes does not confirm an adoption that replaces")
	again := w.Fail(adopt...)
	assert.Contains(t, again, "An adoption already has this name")
	assert.Contains(t, again, "This stack is already being adopted as")
	w.Run("run", "cancel", fmt.Sprint(testkit.Decode[model.Run](t, refused).ID))

	assert.Contains(t, w.Run(adopt...).Stdout, "succeeded")
	adopted := shown(w, "again")
	assert.Equal(t, []any{model.InstanceReady, stack}, []any{adopted.Status, adopted.Stack})
	assert.Equal(t, []string{"create thing"}, w.ProbeLog())
	assert.Equal(t, testkit.Files{"index.txt": "first 007"}, w.Deployed(stack))
}

func TestAnExportKeepsWhatTheProgramNeedsAroundIt(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	files := site("second")
	files["shared/Pulumi.yaml"] = "name: shared\nruntime: yaml\noutputs: {answer: 42}\n"
	files["site/Pulumi.yaml"] = strings.Replace(files["site/Pulumi.yaml"], "resources:\n",
		"resources:\n  shared: {type: stackyard:index:Program, properties: {source: ../shared}}\n", 1)
	w.Publish("v2.0.0", files)
	w.Await(w.Order(forShop("shop", "dev", nil)), model.RunSucceeded)

	output := w.Run("instance", "export", "shop", "new/out")
	assert.Contains(t, output.Stdout, "cd 'new/out/site'")
	assert.Contains(t, output.Stdout, "PULUMI_CONFIG_PASSPHRASE=... ")
	assert.Equal(t, files["shared/Pulumi.yaml"], testkit.Read(t, w.Path("new/out/shared/Pulumi.yaml")))
	assert.NoDirExists(t, w.Path("new/out/.stackyard-export"))
}

func TestAnExportWritesNothingOutsideItsFolder(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	w.Await(w.Order(forShop("shop", "dev", nil)), model.RunSucceeded)
	w.Write("yard", testkit.Files{"neighbour": "mine"})
	for _, project := range []run.Project{
		{Dir: ".", Archive: sourcetest.TarGz(t, testkit.Files{"../../../../neighbour": "theirs", "../neighbour": "theirs"})},
		{Dir: ".", Archive: sourcetest.TarGz(t, testkit.Files{"link": sourcetest.Symlink(w.Path("yard")), "link/neighbour": "theirs"})},
		{Dir: "../..", Archive: sourcetest.TarGz(t, testkit.Files{"neighbour": "theirs"})},
	} {
		forged := http.NewServeMux()
		forged.Handle("/", httputil.NewSingleHostReverseProxy(lo.Must(url.Parse(w.URL))))
		forged.HandleFunc("GET /api/v1/runs/{id}/export", func(out http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(out).Encode(model.Export{Project: project})
		})
		proxy := httptest.NewServer(forged)
		w.Env["STACKYARD_URL"] = proxy.URL
		assert.Contains(t, w.Fail("instance", "export", "shop", "yard/out"), "error: writing the project: ")
		proxy.Close()
		assert.Equal(t, testkit.Files{"neighbour": "mine"}, testkit.ReadTree(t, w.Path("yard")))
	}
}
