package portal_test

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

// anEarlierDatabase opens what testdata/record.sh stored with a release. Its template has since left the catalog.
func anEarlierDatabase(t *testing.T, database newDatabase) {
	ctx, w := t.Context(), portaltest.New(t)
	require.NoError(t, os.CopyFS(w.Home, os.DirFS(filepath.Join("testdata", "1626561"))))
	address := database()
	w.UseDatabase(address)
	// Unlike `admin restore`, this cancels nothing, and so leaves what an upgrade would find.
	asItWas := func(context.Context, *store.Tx) error { return nil }
	dump := strings.NewReader(testkit.Read(t, w.Home, "database.jsonl"))
	require.NoError(t, store.Restore(ctx, cmp.Or(address, filepath.Join(w.Home, "portal", "portal.db")), dump, asItWas))
	w.WriteCatalog(`templates: [{name: other, source: 'builtin:static-site'}]` + shopTeam + "targets: [{name: dev}, {name: prod, approval: destructive}]")
	w.Serve()
	lastRun := func(name string) model.Run {
		runs := w.Show(name).RecentRuns
		return runs[slices.IndexFunc(runs, func(r model.Run) bool { return r.Kind != model.KindPreview })]
	}

	for name, content := range map[string]string{"blocker": "v1.0.0 lost", "queued": "v1.0.0 queued"} {
		w.AwaitSuccess(lastRun(name))
		require.Equal(t, files{"page.txt": content}, w.FilesOf(name))
	}
	w.AwaitSuccess(portaltest.OK(w.Confirm(ctx, lastRun("previewed").ID))(t))
	require.Equal(t, files{"page.txt": "v1.0.0 previewed"}, w.FilesOf("previewed"))
	require.Equal(t, []string{"lead (service)"}, w.AwaitSuccess(portaltest.OK(w.Approve(ctx, lastRun("waiting").ID, ""))(t)).Authors)
	require.Equal(t, files{"moved.txt": "v1.0.0 hello"}, w.FilesOf("waiting"))

	require.Equal(t, []any{model.InstanceFailed, model.InstanceReady}, []any{w.Show("half").Status, w.Show("refused").Status})
	amended := edit(values{"fail": "false"})
	amended.From = w.Show("half").Requested.Number
	require.Equal(t, "Change title", w.AwaitSuccess(w.Edit("half", amended)).Summary)
	require.Equal(t, files{"page.txt": "v1.0.0 half"}, w.FilesOf("half"))
	require.Equal(t, "Change title", w.AwaitSuccess(w.Set("refused", values{"title": "alone"})).Summary)
	require.Equal(t, "not today", lastRun("displaced").Comment)
	require.Equal(t, "Deploy again", w.AwaitSuccess(w.Edit("displaced", model.ChangeRequest{})).Summary)

	require.NotZero(t, w.Show("drifted").DriftRun)
	require.Len(t, w.AwaitSuccess(portaltest.OK(w.CheckDrift(ctx, "drifted"))(t)).Steps, 1)

	started := portaltest.OK(w.StartRollout(ctx, 1, model.WavePlan{}))(t)
	require.Equal(t, map[model.MemberStatus]int{model.MemberDone: 2}, w.AwaitRollout(started, model.RolloutFinished).Statuses)
	require.Equal(t, files{"moved.txt": "v2.0.0 hello"}, w.FilesOf("waiting"))
	require.NotEmpty(t, portaltest.OK(w.Audit(ctx, model.AuditQuery{Action: "rejected", Search: "not today"}))(t).Items)
}
