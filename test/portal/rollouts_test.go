package portal_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func rolloutVerdicts(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := withSite(t, database, nil)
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
	w.Publish("v1.0.0", edition(`, default: ""`, "page.txt", "text"))
	serve(w, "")
	var creations []model.Run
	for verdict, parameters := range map[model.Verdict]values{
		model.VerdictUnchanged:  {"owner": "shop"},
		model.VerdictUpdates:    {"owner": "shop", "newText": "new"},
		model.VerdictRemoves:    {"owner": "shop", "newPath": "moved"},
		model.VerdictFails:      {"owner": "shop", "newPath": "../outside"},
		model.VerdictNeedsInput: nil,
	} {
		creations = append(creations, w.Order(creation(string(verdict), parameters)))
	}
	for _, r := range creations {
		w.AwaitSuccess(r)
	}
	w.Publish("v2.0.0", edition("", "${newPath}${suffix}", "${newText}"))
	rollout := previewRollout(w, "v2.0.0")
	require.Len(t, rollout.Members, 5)
	for _, member := range rollout.Members {
		require.Equal(t, member.Instance, string(member.Verdict), member.Message)
	}

	w.Write(".", files{"suffix": ".surprise"})
	portaltest.OK(w.StartRollout(ctx, rollout.ID, model.WavePlan{}))(t)
	require.Contains(t, w.AwaitRollout(rollout.Rollout, model.RolloutStopped).Message, "which the rollout's preview did not show")
	require.Equal(t, files{"page.txt": "text"}, w.FilesOf(string(model.VerdictUpdates)))

	w.Write(".", files{"suffix": ".txt"})
	portaltest.OK(w.ResumeRollout(ctx, rollout.ID, false))(t)
	require.Equal(t, map[model.MemberStatus]int{model.MemberDone: 2, model.MemberSkipped: 3}, w.AwaitRollout(rollout.Rollout, model.RolloutFinished).Statuses)
	require.Equal(t, files{"page.txt": "new"}, w.FilesOf(string(model.VerdictUpdates)))
	require.Equal(t, files{"page.txt": "text"}, w.FilesOf(string(model.VerdictRemoves)))
	require.Equal(t, 3, portaltest.OK(w.Fleet(ctx))(t).Behind)
}

func deprecation(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := serve(withSite(t, database, site("one", "", "")), "")
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	w.AwaitSuccess(w.Order(creation("wiki", nil)))
	w.Publish("v2.0.0", site("two", "", `
  thing: {type: probe:index:Thing, properties: {fail: true}}`))
	rollout := previewRollout(w, "v2.0.0")
	portaltest.OK(w.StartRollout(ctx, rollout.ID, model.WavePlan{}))(t)
	w.AwaitRollout(rollout.Rollout, model.RolloutStopped)
	require.Equal(t, "Change version to v2.0.0", w.Await(w.Edit("blog", model.ChangeRequest{}), model.RunFailed).Summary)
	failed := w.Show("blog").Requested.Number

	w.WriteCatalog(siteAnd("    deprecated: {v2.0.0: It opens the bucket.}"))
	w.Server.Restart()
	portaltest.OK(w.ResumeRollout(ctx, rollout.ID, true))(t)
	require.Contains(t, w.AwaitRollout(rollout.Rollout, model.RolloutStopped).Message, "It opens the bucket.")
	require.Equal(t, files{"page.txt": "one hello"}, w.FilesOf("wiki"))
	portaltest.Refused(w.Change(ctx, "blog", model.ChangeRequest{}))(t, http.StatusUnprocessableEntity)
	w.AwaitSuccess(w.Edit("blog", model.ChangeRequest{From: 1}))
	portaltest.Refused(w.Change(ctx, "blog", model.ChangeRequest{From: failed}))(t, http.StatusUnprocessableEntity)
}

func TestARolloutStopsAtAFailureAndResumes(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	const config = `
  gate: {type: string, default: ""}
  fail: {type: boolean, default: false}`
	w := serve(withSite(t, sqlite, site("one", config, "")), "")
	name := func(i int) string { return fmt.Sprintf("site-%02d", i) }
	gate := testkit.NewGate(t)
	// The canary waits at a gate, and one of the third wave fails, but only when the second version is applied.
	planted := map[int]values{0: {"gate": gate.URL}, 5: {"fail": "true"}}
	var creations []model.Run
	for i := range 10 {
		creations = append(creations, w.Order(creation(name(i), planted[i])))
	}
	for _, r := range creations {
		w.AwaitSuccess(r)
	}
	w.Publish("v2.0.0", site("two", config, `
  thing: {type: probe:index:Thing, properties: {gate: "${gate}", fail: "${fail}"}}`))
	rollout := previewRollout(w, "")
	require.Equal(t, map[model.Verdict]int{model.VerdictUpdates: 10}, rollout.Verdicts)

	portaltest.OK(w.StartRollout(ctx, rollout.ID, model.WavePlan{Canary: 1, WaveSize: 3}))(t)
	gate.Await()
	paused := portaltest.OK(w.PauseRollout(ctx, rollout.ID))(t)
	require.Equal(t, map[model.MemberStatus]int{model.MemberDeploying: 1, model.MemberWaiting: 9}, paused.Statuses)
	w.Server.Restart()
	gate.Open()
	w.AwaitSuccess(model.Run{ID: w.AwaitRollout(paused, model.RolloutPaused).Members[0].DeployRun})

	portaltest.OK(w.ResumeRollout(ctx, rollout.ID, false))(t)
	stopped := w.AwaitRollout(paused, model.RolloutStopped)
	require.Contains(t, stopped.Message, name(5))
	for i := 7; i < 10; i++ {
		require.Equal(t, files{"page.txt": "one hello"}, w.FilesOf(name(i)))
	}

	w.Server.Restart()
	w.AwaitSuccess(w.Set(name(5), values{"fail": "false"}))
	portaltest.OK(w.ResumeRollout(ctx, rollout.ID, false))(t)
	require.Equal(t, map[model.MemberStatus]int{model.MemberDone: 10}, w.AwaitRollout(paused, model.RolloutFinished).Statuses)
	for i := range 10 {
		require.Equal(t, files{"page.txt": "two hello"}, w.FilesOf(name(i)))
	}
	require.Len(t, w.ProbeLog(), 10)
}

func previewRollout(w *portaltest.World, version string) model.RolloutDetail {
	w.T.Helper()
	return w.AwaitRollout(portaltest.OK(w.PreviewRollout(w.T.Context(), model.RolloutRequest{Template: "site", Version: version}))(w.T), model.RolloutPreviewed)
}
