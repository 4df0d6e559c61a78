package portal_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func TestHealthNamesWhatWouldMakeRunsFail(t *testing.T) {
	t.Parallel()
	w := serve(withSite(t, sqlite, site("one", "", "")), shopTeam+"targets: [{name: dev}]")
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	require.Empty(t, portaltest.OK(w.Health(t.Context()))(t).Problems)
	require.Empty(t, w.Show("blog").Stranded)

	w.WriteCatalog(siteAnd("targets: [{name: prod, env: {CLOUD: {fromEnv: UNSET_CREDENTIAL}}, policyPacks: [mislaid]}]"))
	w.Server.Restart()
	require.Contains(t, w.Show("blog").Stranded, "Target dev has left")
	require.False(t, w.Show("blog").Can.Edit)
	w.Env["STACKYARD_KEY"] = vault.NewKey().Text() + "," + testkit.Read(t, w.Home, "portal", "portal.key")
	w.Run("admin", "rekey")
	problems := strings.Join(portaltest.OK(w.Health(t.Context()))(t).Problems, "\n")
	for _, cause := range []string{"UNSET_CREDENTIAL", "mislaid", "Team shop has left", "Target dev has left", "which was not given"} {
		require.Contains(t, problems, cause)
	}
}

func TestAnInstanceOnAMistypedBackendSaysTheWayOut(t *testing.T) {
	t.Parallel()
	w := withSite(t, sqlite, site("one", "", ""))
	serve(w, "targets: [{name: dev, backend: 'file://"+w.Path("stat")+"'}]")
	require.NotContains(t, w.Await(w.Order(creation("blog", nil)), model.RunFailed).Message, "forget")

	w.WriteCatalog(siteAnd("targets: [{name: dev, backend: 'file://" + t.TempDir() + "'}]"))
	w.Server.Restart()
	require.Contains(t, w.Await(w.Edit("blog", model.ChangeRequest{}), model.RunFailed).Message, "forget this instance")
	require.NoError(t, w.Forget(t.Context(), "blog", "blog"))
	w.AwaitSuccess(w.Order(creation("blog", nil)))
}
