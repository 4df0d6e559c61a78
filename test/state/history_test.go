package state_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestOnlyARunThatChangesTheStateCopiesIt(t *testing.T) {
	t.Parallel()
	m := machineWith(t, `name: app
runtime: yaml
config:
  note: {type: string, default: first}
resources:
  server: {type: probe:index:Server, properties: {address: one, value: {fn::secret: hush}}}
outputs:
  note: {fn::secret: "${note}"}
`)
	entries, copies := 0, 0
	expect := func(copied bool, args ...string) {
		t.Helper()
		m.Do(append(args, "app", "-s", "dev")...)
		entries, copies = entries+1, copies+lo.Ternary(copied, 1, 0)
		for pattern, count := range map[string]int{"history/app/dev/*.history.json": entries, "history/app/dev/*.checkpoint.json": copies, "backups/app/dev/*": copies} {
			require.Len(t, lo.Must(filepath.Glob(inBackend(m, pattern))), count, "%s after %s", pattern, args)
		}
	}
	expect(true, "up")
	expect(false, "up")
	expect(false, "refresh")
	expect(false, "up", "--refresh")
	expect(true, "up", "-c", "note=second")

	// A checkpoint that something else has written has no copy yet.
	checkpoint := inBackend(m, "stacks", "app", "dev.json")
	require.NoError(t, os.WriteFile(checkpoint, []byte(testkit.Read(t, checkpoint)+"\n"), 0o600))
	expect(true, "up")

	server := filepath.Join(m.Env["PROBE_CLOUD"], "one")
	require.NoError(t, os.WriteFile(server, []byte(strings.Replace(testkit.Read(t, server), "{", `{"zone": "moved",`, 1)), 0o600))
	expect(true, "refresh")
	require.NoError(t, os.Remove(server))
	expect(true, "refresh")
}
