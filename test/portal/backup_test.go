package portal_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const guarded = shopTeam + "targets: [{name: prod, approval: destructive}]"

// loseAll leaves a machine with nothing but the real resources, and an empty database.
func (w *world) loseAll(database newDatabase) {
	w.server.Kill()
	for _, lost := range []string{filepath.Join(w.Home, "portal"), filepath.Join(w.Home, "state"), filepath.Join(w.Home, "cache"), w.repo.Dir} {
		require.NoError(w.t, os.RemoveAll(lost))
	}
	w.Env["STACKYARD_DATABASE_URL"] = database(w.t)
}

func backupAndRekeying(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, secretive).serve(guarded)
	lead := w.member("lead", "leads")
	w.succeed(w.create("blog", values{"password": "kept-through-it-all"}))
	destroy := w.await(w.destroy("blog"), portal.AwaitingApproval)

	oldKey, newKey := testkit.Read(t, w.Home, "portal", "portal.key"), vault.NewKey().Text()
	w.Env["STACKYARD_KEY"] = newKey
	require.Contains(t, w.Fail("admin", "rekey"), "was not given")
	w.Env["STACKYARD_KEY"] = newKey + "," + oldKey
	w.server.Restart()
	require.Contains(t, w.Run("admin", "rekey").Stdout, "Sealed 1 instance anew")

	w.Run("admin", "backup", "backup.zip")
	require.Contains(t, w.Fail("admin", "backup", "backup.zip"), "already exists")
	require.Contains(t, w.Fail("admin", "restore", "backup.zip"), "already in use")
	audit := ok(w.Audit(ctx, portal.AuditQuery{}))(t).Items
	w.loseAll(database)
	whole := testkit.Read(t, w.Path("backup.zip"))
	w.Write(".", files{"cut.zip": whole[:len(whole)/2], "damaged.zip": whole[:200] + "damage" + whole[206:]})
	require.Contains(t, w.Fail("admin", "restore", "cut.zip"), "is not a backup")
	w.Fail("admin", "restore", "damaged.zip")
	w.Run("admin", "restore", "backup.zip")

	w.Env["STACKYARD_KEY"] = oldKey
	require.Contains(t, w.Fail("serve", "--listen", "127.0.0.1:0"), "was not given")
	w.Env["STACKYARD_KEY"] = newKey
	w.server.Restart()
	require.Equal(t, audit, ok(w.Audit(ctx, portal.AuditQuery{}))(t).Items[1:])
	require.Contains(t, w.await(destroy.Run, portal.Cancelled).Message, "restored from a backup")
	require.Equal(t, "admin:kept-through-it-all", ok(lead.Reveal(ctx, "blog", "login"))(t)["login"])
	require.Equal(t, map[string]int{"update": 1}, w.succeed(lead.set("blog", values{"title": "restored"})).Changes)
}

func movingFromSQLite(t *testing.T, postgres newDatabase) {
	w := newWorld(t, sqlite, secretive)
	w.Env["STACKYARD_KEY"] = vault.NewKey().Text()
	require.Contains(t, w.Fail("admin", "backup", "backup.zip"), "there is no portal here")
	w.serve("")
	w.succeed(w.create("blog", values{"password": "moved-along"}))
	before := w.show("blog")
	w.Run("admin", "backup", "backup.zip")
	w.loseAll(postgres)
	w.Run("admin", "restore", "backup.zip")
	w.server.Restart()
	require.Equal(t, before, w.show("blog"))
	w.succeed(w.destroy("blog"))
	require.Empty(t, w.pages("blog"))
}
