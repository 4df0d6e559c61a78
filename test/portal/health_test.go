package portal_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestHealthNamesWhatWouldMakeRunsFail(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sqlite, site("one", "", "")).serve(shopTeam + "targets: [{name: dev}]")
	w.succeed(w.create("blog", nil))
	require.Empty(t, ok(w.Health(t.Context()))(t).Problems)
	require.Empty(t, w.show("blog").Stranded)

	w.writeCatalog("targets: [{name: prod, env: {CLOUD: {fromEnv: UNSET_CREDENTIAL}}, policyPacks: [mislaid]}]")
	w.server.Restart()
	require.Contains(t, w.show("blog").Stranded, "Target dev has left")
	require.False(t, w.show("blog").Can.Edit)
	w.Env["STACKYARD_KEY"] = vault.NewKey().Text() + "," + testkit.Read(t, w.Home, "portal", "portal.key")
	w.Run("admin", "rekey")
	problems := strings.Join(ok(w.Health(t.Context()))(t).Problems, "\n")
	for _, cause := range []string{"UNSET_CREDENTIAL", "mislaid", "Team shop has left", "Target dev has left", "which was not given"} {
		require.Contains(t, problems, cause)
	}
}

func TestAnInstanceOnAMistypedBackendSaysTheWayOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sqlite, site("one", "", ""))
	w.serve("targets: [{name: dev, backend: 'file://" + w.Path("stat") + "'}]")
	require.NotContains(t, w.await(w.create("blog", nil), portal.Failed).Message, "forget")

	w.writeCatalog("targets: [{name: dev, backend: 'file://" + t.TempDir() + "'}]")
	w.server.Restart()
	require.Contains(t, w.await(w.change("blog", portal.ChangeRequest{}), portal.Failed).Message, "forget this instance")
	require.NoError(t, w.Forget(t.Context(), "blog", "blog"))
	w.succeed(w.create("blog", nil))
}
