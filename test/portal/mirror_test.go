package portal_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func TestTheMirrorCatchesUpAndNeverHoldsUpADeployment(t *testing.T) {
	t.Parallel()
	const password = "never-in-git-4c7e"
	ctx := t.Context()
	central := sourcetest.NewRepo(t)
	central.Commit(files{"README.md": "kept"})
	central.Git("config", "http.receivepack", "true")
	central.Git("config", "receive.denyCurrentBranch", "updateInstead")
	var reachable atomic.Bool
	git := central.Handler()
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !reachable.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		git.ServeHTTP(w, r)
	}))
	t.Cleanup(remote.Close)
	w := serve(withSite(t, sqlite, secretive), shopTeam+"mirror: {repository: "+remote.URL+"/"+sourcetest.RepoPath+".git, folder: live}")
	developer := w.Member("developer", "developers")
	history := func() []string { return strings.Split(central.Git("log", "--format=%an: %s"), "\n") }

	w.AwaitSuccess(developer.Order(creation("blog", values{"password": password})))
	w.AwaitSuccess(w.Set("blog", values{"title": "second"}))
	testkit.Eventually(t, "the delay was reported", func() bool { return len(portaltest.OK(w.Health(ctx))(t).Problems) > 0 })
	w.Server.Stop()
	reachable.Store(true)
	w.Server.Restart()
	testkit.Eventually(t, "both revisions were committed", func() bool { return len(history()) == 3 })
	require.Equal(t, []string{"admin: blog: Change title", "developer (service): blog: Create from site", "Test: Change files"}, history())
	require.NotContains(t, central.Git("log", "--patch"), password)

	export := portaltest.OK(w.Exported(ctx, w.AwaitSuccess(portaltest.OK(w.Export(ctx, "blog"))(t)).ID))(t)
	w.AddOfficialHosts()
	w.Run("plugin", "install")
	w.Succeed(w.Program("git", "clone", "--quiet", central.Dir, "clone"))
	w.Env["PULUMI_CONFIG_PASSPHRASE"] = export.Passphrase
	w.Pulumi("clone/live/blog", "preview", "--stack", export.Stack, "--expect-no-changes")

	central.Commit(files{"live/NOTES.md": "someone else's"})
	w.Await(w.TearDown("blog"), model.RunSucceeded)
	testkit.Eventually(t, "the destroy was committed", func() bool { return len(history()) == 5 })
	require.Equal(t, "README.md\nlive/NOTES.md", central.Git("ls-tree", "-r", "--name-only", "HEAD"))
}
