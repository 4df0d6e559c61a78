package portal_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

const guarded = shopTeam + "targets: [{name: prod, approval: destructive}]"

// loseAll leaves a machine with nothing but the real resources, and an empty database.
func loseAll(w *portaltest.World, database newDatabase) {
	w.Server.Kill()
	for _, lost := range []string{filepath.Join(w.Home, "portal"), filepath.Join(w.Home, "state"), filepath.Join(w.Home, "cache"), w.Repo.Dir} {
		require.NoError(w.T, os.RemoveAll(lost))
	}
	w.Env["STACKYARD_DATABASE_URL"] = database()
}

func backupAndRekeying(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := serve(withSite(t, database, secretive), guarded)
	lead := w.Member("lead", "leads")
	w.AwaitSuccess(w.Order(creation("blog", values{"password": "kept-through-it-all"})))
	destroy := w.Await(w.TearDown("blog"), model.RunAwaitingApproval)

	oldKey, newKey := testkit.Read(t, w.Home, "portal", "portal.key"), vault.NewKey().Text()
	w.Env["STACKYARD_KEY"] = newKey
	require.Contains(t, w.Fail("admin", "rekey"), "was not given")
	w.Env["STACKYARD_KEY"] = newKey + "," + oldKey
	w.Server.Restart()
	require.Contains(t, w.Run("admin", "rekey").Stdout, "Sealed 1 instance anew")

	w.Run("admin", "backup", "backup.zip")
	require.Contains(t, w.Fail("admin", "backup", "backup.zip"), "already exists")
	require.Contains(t, w.Fail("admin", "restore", "backup.zip"), "already in use")
	audit := portaltest.OK(w.Audit(ctx, model.AuditQuery{}))(t).Items
	loseAll(w, database)
	whole := testkit.Read(t, w.Path("backup.zip"))
	w.Write(".", files{"cut.zip": whole[:len(whole)/2], "damaged.zip": whole[:200] + "damage" + whole[206:]})
	require.Contains(t, w.Fail("admin", "restore", "cut.zip"), "is not a backup")
	w.Fail("admin", "restore", "damaged.zip")
	w.Run("admin", "restore", "backup.zip")

	w.Env["STACKYARD_KEY"] = oldKey
	require.Contains(t, w.Fail("serve", "--listen", "127.0.0.1:0"), "was not given")
	w.Env["STACKYARD_KEY"] = newKey
	w.Server.Restart()
	require.Equal(t, audit, portaltest.OK(w.Audit(ctx, model.AuditQuery{}))(t).Items[1:])
	require.Contains(t, w.Await(destroy.Run, model.RunCancelled).Message, "restored from a backup")
	require.Equal(t, "admin:kept-through-it-all", portaltest.OK(lead.Reveal(ctx, "blog", "login"))(t)["login"])
	require.Equal(t, map[string]int{"update": 1}, w.AwaitSuccess(lead.Set("blog", values{"title": "restored"})).Changes)
}

func movingFromSQLite(t *testing.T, postgres newDatabase) {
	w := withSite(t, sqlite, secretive)
	w.Env["STACKYARD_KEY"] = vault.NewKey().Text()
	require.Contains(t, w.Fail("admin", "backup", "backup.zip"), "there is no portal here")
	serve(w, "")
	w.AwaitSuccess(w.Order(creation("blog", values{"password": "moved-along"})))
	before := w.Show("blog")
	w.Run("admin", "backup", "backup.zip")
	loseAll(w, postgres)
	w.Run("admin", "restore", "backup.zip")
	w.Server.Restart()
	require.Equal(t, before, w.Show("blog"))
	w.AwaitSuccess(w.TearDown("blog"))
	require.Empty(t, w.FilesOf("blog"))
}
