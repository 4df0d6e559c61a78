//go:build linux

package portal_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

// surveyor waits at a gate, and then reports the most that it can do with the files of each pattern.
var surveyor = files{"requirements.txt": "pulumi>=3.200.0,<4\n", "Pulumi.yaml": `name: surveyor
runtime: python
config:
  gate: {type: string}
  patterns: {type: string}
  folder: {type: string}
  licence: {type: string, secret: true}`, "__main__.py": `
import glob, os, pathlib, pulumi, urllib.request
config = pulumi.Config()
def access(path):
    for name, flags in ("write", os.O_WRONLY), ("read", os.O_RDONLY):
        try:
            os.close(os.open(path, flags))
            return name
        except PermissionError:
            pass
    return "none"
if not pulumi.runtime.is_dry_run():
    urllib.request.urlopen(config.require("gate"))
    pathlib.Path(config.require("folder"), "made").write_text(os.environ["TOKEN"])
    found = {}
    for pattern in config.require("patterns").split("\n"):
        paths = filter(os.path.isfile, glob.glob(pattern, recursive=True))
        found[pattern] = max(map(access, paths), default="absent", key=["none", "read", "write"].index)
    pulumi.export("found", found)
`}

const oneFolderCatalog = shopTeam + `
templates:
  - {name: site, source: ./site}
  - {name: surveyor, source: ./surveyor, parameters: {licence: {value: {fromFile: licence}}}}
webhooks: [{name: chat, url: "http://127.0.0.1:1", secret: {fromFile: hook}, events: [expiry.reached]}]
mirror: {repository: {fromFile: mirror}, branch: mirror}
targets:
  - name: dev
    backend: file://dev-state?create_dir=true
    env: {TOKEN: {fromFile: dev-token}, KUBECONFIG: HERE/dev-kubeconfig, TOOLS: HERE/tools}
    parameters: {folder: HERE/out/dev}
  - name: prod
    env: {TOKEN: {fromFile: volume/token}, KUBECONFIG: "HERE/prod-kubeconfig:HERE/later-kubeconfig", CERTIFICATES: /etc/ssl/certs}
    parameters: {folder: HERE/out/prod, basePath: /}
  - {name: test, backend: "file://test-state"}
`

func TestARunnerReachesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	w := portaltest.New(t)
	w.Repo.Commit(files{"README.md": ""})
	w.Write("surveyor", surveyor)
	w.Write(".", testkit.Merge(probed, files{
		"licence": "of a template", "hook": "of a webhook", "mirror": w.Repo.FileURL(), "dev-token": "token of dev", "notes": "",
		"dev-kubeconfig": "", "prod-kubeconfig": "", "volume/first/token": "token of prod", "test-state/.pulumi/meta.yaml": "", "out/prod/made": "",
		"tools/notes": "", "tools/bin/tool": "",
	}))
	// Kubernetes lays a Secret out like this, and rotates it by moving the middle link.
	require.NoError(t, os.Symlink("first", w.Path("volume", "data")))
	require.NoError(t, os.Symlink("data/token", w.Path("volume", "token")))
	w.WriteCatalog(strings.ReplaceAll(oneFolderCatalog, "HERE", w.Dir))
	w.Env["TMPDIR"], w.Env["PATH"] = t.TempDir(), w.Env["PATH"]+":"+w.Path("tools", "bin")
	w.Serve("--database", w.Path("records.db"))

	other, own := testkit.NewGate(t), testkit.NewGate(t)
	order := func(template, target string, parameters values) model.Run {
		return w.Order(model.CreateRequest{Template: template, Name: target, Target: target, Values: model.Values{Parameters: parameters}})
	}
	w.AwaitSuccess(order("site", "prod", nil))
	held := w.Set("prod", values{"gate": other.URL, "title": "later"})
	provider := other.AwaitProbe()
	temps, _ := filepath.Glob(filepath.Join(w.Env["TMPDIR"], "stackyard-run-*"))
	require.Len(t, temps, 1)
	require.NoError(t, os.WriteFile(filepath.Join(temps[0], "scratch"), nil, 0o600))

	want := values{
		w.Path("dev-kubeconfig"): "write", w.Path("out/dev/*"): "write", w.Path("dev-state/.pulumi/meta.yaml"): "write",
		w.Path("notes"): "read", w.Path("tools/bin/tool"): "read", w.Path("tools/notes"): "write", temps[0] + "/*": "none",
	}
	for _, name := range strings.Fields(`catalog.yaml records.db records.db-wal records.db-shm licence hook mirror dev-token
		prod-kubeconfig later-kubeconfig volume/token volume/*/token test-state/.pulumi/* out/prod/*`) {
		want[w.Path(name)] = "none"
	}
	for _, name := range strings.Fields(`portal/portal.key portal/runs/*/* state/.pulumi/** files/** cache/sources/** cache/work/site/**`) {
		want[filepath.Join(w.Home, name)] = "none"
	}
	for _, pid := range []int{w.Server.PID(), provider} {
		want[fmt.Sprintf("/proc/%d/environ", pid)], want[fmt.Sprintf("/proc/%d/mem", pid)] = "none", "none"
	}
	survey := order("surveyor", "dev", values{"gate": own.URL, "patterns": strings.Join(slices.Sorted(maps.Keys(want)), "\n")})
	own.Await()
	w.Write(".", files{"later-kubeconfig": "", "volume/second/token": "next token of prod", "hook.new": "next of a webhook"})
	require.NoError(t, os.Symlink("second", w.Path("volume", "next")))
	require.NoError(t, os.Rename(w.Path("volume", "next"), w.Path("volume", "data")))
	require.NoError(t, os.Rename(w.Path("hook.new"), w.Path("hook")))
	own.Open()
	w.AwaitSuccess(survey)
	assert.JSONEq(t, string(portaltest.OK(json.Marshal(want))(t)), string(portaltest.OK(json.Marshal(w.Show("dev").Outputs["found"]))(t)))
	assert.Equal(t, "token of dev", testkit.Read(t, w.Path("out", "dev", "made")))
	assert.NotContains(t, w.LogOf(survey), "warning")

	other.Open()
	w.AwaitSuccess(held)
	assert.NoDirExists(t, temps[0])
}

// reader shows the file that its form names.
var reader = site("one", "  motd: {type: string, default: ./Pulumi.yaml}", `
  shown: {type: stackyard:index:File, properties: {path: shown, content: {fn::readFile: "${motd}"}}}`)

func TestAFormCannotNameThePortalsKey(t *testing.T) {
	t.Parallel()
	w := withSite(t, sqlite, reader)
	serve(w, shopTeam+"targets: [{name: dev, backend: 'file://state?create_dir=true'}]", "--backend", "postgres://portal:hunter2@127.0.0.1:1/state")
	key := values{"motd": filepath.Join(w.Home, "portal", "portal.key")}
	refused := w.Await(w.Order(creation("blog", key)), model.RunFailed)
	assert.Contains(t, refused.Message+w.LogOf(refused.Run), "permission denied")

	w.AwaitSuccess(w.Order(creation("shop", values{"motd": fmt.Sprintf("/proc/%d/cmdline", w.Server.PID())})))
	assert.Contains(t, w.FilesOf("shop")["shown"], "--backend")
	assert.NotContains(t, w.FilesOf("shop")["shown"], "hunter2")
}

func TestAConfinedRunnerBuildsGo(t *testing.T) {
	t.Parallel()
	w := portaltest.New(t)
	w.Write("hello", testkit.Example(t, "go"))
	w.WriteCatalog("templates: [{name: site, source: ./hello}]")
	w.Serve()
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	assert.Contains(t, w.FilesOf("blog"), "index.html")
}

func TestWithoutLandlockOnlyAdministratorsAreServed(t *testing.T) {
	t.Parallel()
	w := withSite(t, sqlite, site("one", "", ""))
	w.WriteCatalog(siteAnd(shopTeam))
	testkit.Binary(t)
	hideLandlock(t)
	assert.Contains(t, w.Fail("serve", "--listen", "127.0.0.1:0", "--catalog", "catalog.yaml"), "--unconfined-runners")
	assert.Contains(t, w.Fail("serve", "--listen", "127.0.0.1:0", "--oidc-issuer", "http://127.0.0.1:1", "--oidc-client-id", "portal"), "--unconfined-runners")

	serve(w, "")
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	w.WriteCatalog(siteAnd("teams: [{name: default, members: [{group: developers, rights: [edit]}]}]"))
	w.Server.Log.Await("the catalog is reloaded")
	assert.Contains(t, w.Await(w.Set("blog", values{"title": "refused"}), model.RunFailed).Message, "--unconfined-runners")

	w.Server.Stop()
	w.Serve("--unconfined-runners")
	w.AwaitSuccess(w.Set("blog", values{"title": "accepted"}))
}

// hideLandlock gives the processes that this goroutine starts a kernel with no Landlock. Its thread ends with the test.
func hideLandlock(t *testing.T) {
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, failure := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	require.Zero(t, failure)
}
