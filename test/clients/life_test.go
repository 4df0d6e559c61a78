package clients_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestTheLifeOfAnInstance(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	assert.Regexp(t, `site +v1.0.0`, w.Run("template", "list").Stdout)
	assert.Regexp(t, `password +string +- +secret`, w.Run("template", "show", "site").Stdout)
	assert.Equal(t, "# A site\n", w.Run("template", "show", "site", "--readme").Stdout)

	create := w.Command("instance", "create", "site", "shop", "--team", "shop", "-c", "text=a=b", "--secret", "password", "--wait")
	create.Stdin = strings.NewReader(password + "\n")
	created := w.Succeed(create)
	assert.Contains(t, created.Stdout, "create page (stackyard:index:File): done")
	assert.Regexp(t, `content: +first a=b`, created.Stdout)
	instance := shown(w, "shop")
	assert.Equal(t, []string{"v1.0.0", "ready", "a=b", "[secret]"}, []string{instance.Version, instance.DisplayStatus(), instance.Parameters["text"], instance.Parameters["password"]})
	assert.Equal(t, map[string]any{"content": "first a=b", "login": "[secret]"}, instance.Outputs)
	assert.Equal(t, password+"\n", w.Run("instance", "reveal", "shop", "login").Stdout)

	previewed := w.Run("instance", "set", "shop", "-c", "path=moved.txt", "--unset", "text", "--preview", "--json")
	assert.Contains(t, previewed.Stderr, "! REPLACE page")
	assert.Equal(t, testkit.Files{"index.txt": "first a=b"}, w.Deployed(instance.Stack))
	w.Run("run", "confirm", fmt.Sprint(testkit.Decode[model.Run](t, previewed).ID), "--wait")
	assert.Equal(t, testkit.Files{"moved.txt": "first hello"}, w.Deployed(instance.Stack))

	assert.Contains(t, w.Run("instance", "upgrade", "shop", "--preview").Stderr, "no version newer than v1.0.0")
	w.Publish("v2.0.0", site("second", "owner: {type: string}"))
	assert.Contains(t, w.Fail("instance", "upgrade", "shop"), "owner: ")
	failed := w.Start(w.Command("instance", "upgrade", "shop", "-c", "owner=me", "-c", "fail=true", "--wait", "--json"))()
	require.Equal(t, 1, failed.Status, failed)
	assert.Contains(t, failed.Stderr, "told to fail")
	assert.NotContains(t, failed.Stderr, "no version newer")
	assert.Contains(t, w.Run("run", "logs", fmt.Sprint(testkit.Decode[model.Run](t, failed).ID)).Stdout, "told to fail")
	assert.Regexp(t, `(?s)Status: +failed.*Version: +v1.0.0.*did not succeed:\n  \w.*at version v2.0.0, was asked for`, w.Run("instance", "show", "shop").Stdout)
	w.Run("instance", "retry", "shop", "--unset", "fail", "--wait")
	assert.Equal(t, testkit.Files{"moved.txt": "second hello"}, w.Deployed(instance.Stack))

	// The revision that failed is passed over.
	assert.Contains(t, w.Run("instance", "rollback", "shop", "--wait").Stdout, "Go back to revision 2")
	assert.Equal(t, testkit.Files{"moved.txt": "first hello"}, w.Deployed(instance.Stack))
	assert.Len(t, testkit.Decode[[]model.Revision](t, w.Run("instance", "history", "shop", "--json")), 5)
	assert.Regexp(t, `shop +ready +site +v1.0.0 .*v2.0.0 is out`, w.Run("instance", "list").Stdout)
	assert.Regexp(t, `site +v1.0.0 +1 +1 `, w.Run("fleet").Stdout)

	require.NoError(t, os.Remove(filepath.Join(w.Home, "files", instance.Stack, "moved.txt")))
	assert.Contains(t, w.Fail("instance", "drift", "shop", "--expect-no-changes"), "shop has drifted")
	w.Run("instance", "refresh", "shop", "--wait")
	assert.Contains(t, w.Run("instance", "drift", "shop", "--wait").Stdout, "found drift: 1 gone")
	w.Run("instance", "drift", "shop", "--repair", "--wait")
	w.Run("instance", "drift", "shop", "--expect-no-changes")
	assert.Regexp(t, `(?s)Type: +stackyard:index:File.*content: +first hello`, w.Run("instance", "resource", "shop", "page").Stdout)
	assert.Contains(t, w.Fail("instance", "replace", "shop", "thing", "--wait"), "--allow-removals")
	assert.Contains(t, w.Fail("instance", "set", "shop", "-c", "text=other", "--wait"), "--displace")
	assert.Contains(t, w.Run("instance", "repair", "shop").Stdout, "Nothing in shop needs a decision")
	for _, waiting := range shown(w, "shop").OpenRuns {
		w.Run("run", "cancel", fmt.Sprint(waiting.ID), "--force")
	}
	assert.Contains(t, w.Run("instance", "unlock", "shop", "--wait").Stdout, "succeeded")
	w.Run("instance", "extend", "shop", "--by", "2d")
	w.Run("instance", "transfer", "shop", "data")
	moved := shown(w, "shop")
	assert.Equal(t, "data", moved.Team)
	assert.Equal(t, 48.0, moved.ExpiresAt.Sub(instance.ExpiresAt).Hours())

	w.Run("instance", "destroy", "shop", "--yes", "--wait")
	assert.Contains(t, w.ProbeLog(), "delete thing")
	assert.JSONEq(t, "[]", w.Run("instance", "list", "--json").Stdout)
	runs := testkit.Decode[[]model.Run](t, w.Run("run", "list", "shop", "--limit", "2", "--json"))
	require.Len(t, runs, 2)
	assert.Equal(t, model.KindDestroy, runs[0].Kind)

	assert.Regexp(t, `admin +revealed +shop +dev +shop +- +login`, w.Run("audit", "search", "--action", "revealed", "--since", "1h").Stdout)
	exported := w.Run("audit", "export").Stdout
	assert.Len(t, testkit.Decode[[]model.AuditEntry](t, w.Run("audit", "search", "--limit", "0", "--json")), strings.Count(exported, "\n"))
	assert.Empty(t, w.Run("audit", "export", "--until", "2020-01-01").Stdout)
	assert.NotContains(t, created.String()+failed.String()+exported+w.Server.Log.String(), password)
}

func TestAWaitOutlastsTheServerAndShowsNothingTwice(t *testing.T) {
	t.Parallel()
	w := serveSite(t, "--lease", "2s")
	gate := testkit.NewGate(t)
	screen, end := watch(w, w.Command("instance", "create", "site", "shop", "--team", "shop", "-c", "gate="+gate.URL, "--wait"))
	gate.Await()
	screen.Await("create thing (probe:index:Thing): started")

	assert.Contains(t, w.Fail("run", "show", "1", "--timeout", "1s"), "That does not stop run 1")
	second := testkit.Decode[model.Run](t, w.Run("instance", "set", "shop", "-c", "text=later", "--json"))
	assert.Contains(t, w.Run("run", "cancel", fmt.Sprint(second.ID), "--wait").Stdout, "is cancelled")
	assert.Contains(t, w.Fail("run", "show", fmt.Sprint(second.ID), "--wait"), "was cancelled")

	w.Server.Kill()
	screen.Await("trying again")
	w.Server.Restart()
	gate.Open()
	require.Zero(t, end(), screen)
	for _, line := range []string{"create thing (probe:index:Thing): started", "create thing (probe:index:Thing): done"} {
		assert.Equal(t, 1, strings.Count(screen.String(), line), screen)
	}

	all := lo.Must(w.Events(t.Context(), 1, 0)).Events
	last := all[len(all)-1].Number
	resumed := send(w, testkit.AdminToken, "GET /runs/1/stream", "", "Last-Event-ID", fmt.Sprint(last-1))
	assert.Equal(t, "text/event-stream", resumed.header.Get("Content-Type"))
	assert.True(t, strings.HasPrefix(resumed.body, fmt.Sprintf("id: %d\ndata: ", last)), resumed.body)
	assert.Equal(t, 1, strings.Count(resumed.body, `"number":`))
}

func TestAWaitGoesThroughApproval(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	owner, releaser := w.Member("owner", "owner").Token, w.Member("releaser", "releaser").Token
	screen, end := watch(w, w.CommandAs(owner, "instance", "create", "site", "shop", "--team", "shop", "--target", "prod", "--wait"))
	screen.Await("Run 1 is waiting for approval")
	assert.Equal(t, 1, w.Start(w.CommandAs(owner, "run", "approve", "1"))().Status)
	assert.Regexp(t, `1 +shop +awaiting-approval`, w.Succeed(w.CommandAs(releaser, "run", "list", "--status", "awaiting-approval")).Stdout)
	assert.Contains(t, w.Succeed(w.CommandAs(releaser, "run", "show", "1")).Stdout, "+ create page")
	assert.Empty(t, w.ProbeLog())
	w.Succeed(w.CommandAs(releaser, "run", "approve", "1", "--wait"))
	require.Zero(t, end(), screen)
	assert.Equal(t, []string{"create thing"}, w.ProbeLog())

	screen, end = watch(w, w.CommandAs(owner, "instance", "destroy", "shop", "--yes", "--wait"))
	screen.Await("! DELETE")
	screen.Await("Run 2 is waiting for approval")
	w.Succeed(w.CommandAs(releaser, "run", "reject", "2", "-m", "not \x1b]0;on\a a Friday"))
	assert.Equal(t, 1, end())
	assert.Contains(t, screen.String(), "run 2 was rejected by releaser (service): not ]0;on a Friday")
	assert.Equal(t, model.InstanceReady, shown(w, "shop").Status)
}

func TestARollout(t *testing.T) {
	t.Parallel()
	w := serveSite(t)
	w.Await(w.Order(forShop("alpha", "dev", nil)), model.RunSucceeded)
	gate := testkit.NewGate(t)
	w.Publish("v2.0.0", site("second", "owner: {type: string}"))
	assert.Regexp(t, `alpha +dev +v1.0.0 +needs-input`, w.Run("rollout", "preview", "site", "--wait").Stdout)
	assert.Regexp(t, `alpha\n  owner: .*\n.*instance upgrade alpha`, w.Run("rollout", "inputs", "1").Stdout)
	w.Run("rollout", "cancel", "1")

	// This version waits at the gate, and then fails.
	files := site("third")
	files["site/Pulumi.yaml"] = strings.NewReplacer(`"${gate}"`, gate.URL, `"${fail}"`, "true").Replace(files["site/Pulumi.yaml"])
	w.Publish("v3.0.0", files)
	assert.Regexp(t, `alpha +dev +v1.0.0 +updates`, w.Run("rollout", "preview", "site", "--wait").Stdout)
	w.Run("rollout", "start", "2")
	gate.Await()
	assert.Contains(t, w.Run("rollout", "pause", "2").Stdout, "is paused")
	screen, end := watch(w, w.Command("rollout", "resume", "2", "--wait"))
	screen.Await("1 deploying")
	gate.Open()
	assert.Equal(t, 1, end())
	assert.Contains(t, screen.String(), "rollout 2 is stopped")
	skipped := testkit.Decode[model.RolloutDetail](t, w.Run("rollout", "resume", "2", "--skip-failed", "--wait", "--json"))
	assert.Equal(t, map[model.MemberStatus]int{model.MemberSkipped: 1}, skipped.Statuses)

	w.Await(lo.Must(w.Change(t.Context(), "alpha", model.ChangeRequest{From: 1})), model.RunSucceeded)
	w.Publish("v4.0.0", site("fourth"))
	w.Run("rollout", "preview", "site", "--version", "v4.0.0", "--wait")
	assert.Regexp(t, `alpha +dev +v1.0.0 +updates +1 \(canary\) +done`, w.Run("rollout", "start", "3", "--wait").Stdout)
	assert.Equal(t, "fourth hello", shown(w, "alpha").Outputs["content"])
	assert.Regexp(t, `(?s)3 +site +v4.0.0 +- +finished.*1 +site +v2.0.0 +- +cancelled`, w.Run("rollout", "list").Stdout)

	files = site("fifth")
	files["site/Pulumi.yaml"] = strings.Replace(files["site/Pulumi.yaml"], "  thing:", "  renamed:", 1)
	w.Publish("v5.0.0", files)
	assert.Contains(t, w.Run("rollout", "preview", "site", "--version", "v5.0.0", "--wait").Stdout, "unless you add --allow-removals")
}
