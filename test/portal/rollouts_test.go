package portal_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func (u user) awaitRollout(r portal.Rollout, status string) portal.RolloutDetail {
	u.t.Helper()
	detail := ok(u.WaitRollout(u.t.Context(), r.ID, func(portal.RolloutDetail) {}))(u.t)
	require.Equal(u.t, status, detail.Status, "%+v", detail)
	return detail
}

func (u user) previewRollout(version string) portal.RolloutDetail {
	u.t.Helper()
	return u.awaitRollout(ok(u.PreviewRollout(u.t.Context(), portal.RolloutRequest{Template: "site", Version: version}))(u.t), portal.Previewed)
}

func rolloutVerdicts(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, nil)
	// The second version takes its page from two parameters that the first ignores, and from a file.
	edition := func(owner, path, content string) files {
		return files{"site/Pulumi.yaml": `name: site
runtime: yaml
config:
  newPath: {type: string, default: page}
  newText: {type: string, default: text}
  owner: {type: string` + owner + `}
variables:
  suffix: {fn::readFile: "` + w.Path("suffix") + `"}
resources:
  page: {type: stackyard:index:File, properties: {path: "` + path + `", content: "` + content + `"}}`}
	}
	w.Write(".", files{"suffix": ".txt"})
	w.publish("v1.0.0", edition(`, default: ""`, "page.txt", "text"))
	w.serve("")
	var creations []portal.Run
	for verdict, parameters := range map[string]values{
		portal.VerdictUnchanged:  {"owner": "shop"},
		portal.VerdictUpdates:    {"owner": "shop", "newText": "new"},
		portal.VerdictRemoves:    {"owner": "shop", "newPath": "moved"},
		portal.VerdictFails:      {"owner": "shop", "newPath": "../outside"},
		portal.VerdictNeedsInput: nil,
	} {
		creations = append(creations, w.create(verdict, parameters))
	}
	for _, r := range creations {
		w.succeed(r)
	}
	w.publish("v2.0.0", edition("", "${newPath}${suffix}", "${newText}"))
	rollout := w.previewRollout("v2.0.0")
	require.Len(t, rollout.Members, 5)
	for _, member := range rollout.Members {
		require.Equal(t, member.Instance, member.Verdict, member.Message)
	}

	w.Write(".", files{"suffix": ".surprise"})
	ok(w.StartRollout(ctx, rollout.ID, portal.WavePlan{}))(t)
	require.Contains(t, w.awaitRollout(rollout.Rollout, portal.Stopped).Message, "which the rollout's preview did not show")
	require.Equal(t, files{"page.txt": "text"}, w.pages(portal.VerdictUpdates))

	w.Write(".", files{"suffix": ".txt"})
	ok(w.ResumeRollout(ctx, rollout.ID, false))(t)
	require.Equal(t, map[string]int{portal.Done: 2, portal.Skipped: 3}, w.awaitRollout(rollout.Rollout, portal.Finished).Statuses)
	require.Equal(t, files{"page.txt": "new"}, w.pages(portal.VerdictUpdates))
	require.Equal(t, files{"page.txt": "text"}, w.pages(portal.VerdictRemoves))
	require.Equal(t, 3, ok(w.Fleet(ctx))(t).Behind)
}

func deprecation(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, site("one", "", "")).serve("")
	w.succeed(w.create("blog", nil))
	w.succeed(w.create("wiki", nil))
	w.publish("v2.0.0", site("two", "", `
  thing: {type: probe:index:Thing, properties: {fail: true}}`))
	rollout := w.previewRollout("v2.0.0")
	ok(w.StartRollout(ctx, rollout.ID, portal.WavePlan{}))(t)
	w.awaitRollout(rollout.Rollout, portal.Stopped)
	require.Equal(t, "Change title and go on to version v2.0.0", w.await(w.set("blog", values{"title": "new"}), portal.Failed).Summary)

	w.writeCatalog("    deprecated: {v2.0.0: It opens the bucket.}")
	w.server.Restart()
	ok(w.ResumeRollout(ctx, rollout.ID, true))(t)
	require.Contains(t, w.awaitRollout(rollout.Rollout, portal.Stopped).Message, "It opens the bucket.")
	require.Equal(t, files{"page.txt": "one hello"}, w.pages("wiki"))
	refused(w.Change(ctx, "blog", edit(values{"title": "newer"})))(t, http.StatusUnprocessableEntity)
	w.succeed(w.change("blog", portal.ChangeRequest{From: 1}))
	refused(w.Change(ctx, "blog", portal.ChangeRequest{From: 3}))(t, http.StatusUnprocessableEntity)
}

func TestARolloutOfThirtyStopsAtAFailureAndResumes(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	const config = `
  gate: {type: string, default: ""}
  fail: {type: boolean, default: false}`
	w := newWorld(t, sqlite, site("one", config, "")).serve("")
	name := func(i int) string { return fmt.Sprintf("site-%02d", i) }
	gate := testkit.NewGate(t)
	// The canary waits at a gate, and one of the third wave fails, but only when the second version is applied.
	planted := map[int]values{0: {"gate": gate.URL}, 15: {"fail": "true"}}
	var creations []portal.Run
	for i := range 30 {
		creations = append(creations, w.create(name(i), planted[i]))
	}
	for _, r := range creations {
		w.succeed(r)
	}
	w.publish("v2.0.0", site("two", config, `
  thing: {type: probe:index:Thing, properties: {gate: "${gate}", fail: "${fail}"}}`))
	rollout := w.previewRollout("")
	require.Equal(t, map[string]int{portal.VerdictUpdates: 30}, rollout.Verdicts)

	ok(w.StartRollout(ctx, rollout.ID, portal.WavePlan{Canary: 1, WaveSize: 10}))(t)
	gate.Await()
	paused := ok(w.PauseRollout(ctx, rollout.ID))(t)
	require.Equal(t, map[string]int{portal.Deploying: 1, portal.Waiting: 29}, paused.Statuses)
	w.server.Restart()
	gate.Open()
	w.succeed(portal.Run{ID: w.awaitRollout(paused, portal.Paused).Members[0].DeployRun})

	ok(w.ResumeRollout(ctx, rollout.ID, false))(t)
	stopped := w.awaitRollout(paused, portal.Stopped)
	require.Contains(t, stopped.Message, name(15))
	for i := 21; i < 30; i++ {
		require.Equal(t, files{"page.txt": "one hello"}, w.pages(name(i)))
	}

	w.server.Restart()
	w.succeed(w.set(name(15), values{"fail": "false"}))
	ok(w.ResumeRollout(ctx, rollout.ID, false))(t)
	require.Equal(t, map[string]int{portal.Done: 30}, w.awaitRollout(paused, portal.Finished).Statuses)
	for i := range 30 {
		require.Equal(t, files{"page.txt": "two hello"}, w.pages(name(i)))
	}
	require.Len(t, w.ProbeLog(), 30)
}
