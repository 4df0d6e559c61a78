package bench_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/state/statetest"
)

func createManyMore(b *testing.B) contest {
	r, small, large := newRig(b), 4**resources, 40**resources
	r.Env["STACKYARD_MAX_MANIFEST_BYTES"] = fmt.Sprint(2 * valueBytes * large)
	r.Write("small", stashes("small", small))
	r.Write("large", stashes("large", large))
	return contest{
		work: fmt.Sprintf("create %d resources", large), against: fmt.Sprintf("creating %d", small),
		subject: r.creating(r.ours, "large", withRoot(large)), baseline: r.creating(r.ours, "small", withRoot(small)),
	}
}

func folder(b testing.TB) statetest.Service {
	dir := b.TempDir()
	return statetest.Service{URL: "file://" + dir, Fill: func(pattern string, first, count int) {
		for n := first; n < first+count; n++ {
			require.NoError(b, os.WriteFile(filepath.Join(dir, fmt.Sprintf(pattern, n)), []byte("{}"), 0o600))
		}
	}}
}

// updateAfterMany gives two stacks of one backend a long and a short history. The entries are older than any real one.
func updateAfterMany(backend string, start func(testing.TB) statetest.Service) func(*testing.B) contest {
	return func(b *testing.B) contest {
		const few, longAgo = 10, 1_000_000_000_000_000_000
		r, store, many := newRig(b), start(b), 100**resources
		maps.Copy(r.Env, store.Env)
		r.Env["PULUMI_BACKEND_URL"] = store.URL
		r.Write("app", stashes("app", programSize))
		after := func(stack string, updates int) func() sample {
			again := r.repeating(r.ours, "app", stack, withRoot(programSize))
			for _, pattern := range []string{"history/app/%s/%[1]s-%%d.history.json", "history/app/%s/%[1]s-%%d.checkpoint.json", "backups/app/%s/%[1]s.%%d.json"} {
				store.Fill(".pulumi/"+fmt.Sprintf(pattern, stack), longAgo, updates)
			}
			return again
		}
		return contest{
			work: fmt.Sprintf("an update after %d earlier ones, on %s", many, backend), against: fmt.Sprintf("after %d", few),
			subject: after("long", many), baseline: after("short", few),
		}
	}
}
