package bench_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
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

// things is a YAML program of the probe's resources. A real provider's steps wait for checkpoints, and so do these.
func things(name string, count int, value func(i int) string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "name: %s\nruntime: yaml\nresources:\n", name)
	for i := range count {
		fmt.Fprintf(&text, "  r%d: {type: probe:index:Thing, properties: {value: %q}}\n", i, value(i))
	}
	return text.String()
}

func createDurably(b *testing.B) contest {
	r, count := newRig(b), 4**resources
	r.Write("app", testkit.Files{"Pulumi.yaml": things("app", count, func(i int) string { return fmt.Sprintf("v%0*d", valueBytes-1, i) })})
	r.Env["STACKYARD_MAX_MANIFEST_BYTES"] = fmt.Sprint(2 * valueBytes * count)
	unsaved := func(source, stack string) *exec.Cmd {
		cmd := r.ours(source, stack)
		cmd.Env = append(cmd.Env, "PULUMI_DISABLE_JOURNALING=true", "PULUMI_SKIP_CHECKPOINTS=true")
		return cmd
	}
	return contest{
		work: fmt.Sprintf("create %d resources of a provider", count), against: "the same with nothing saved until the end",
		subject: r.creating(r.ours, "app", withRoot(count)), baseline: r.creating(unsaved, "app", withRoot(count)),
	}
}

// changeLargeState has the size of the state for its baseline.
func changeLargeState(b *testing.B) contest {
	const blobBytes = 40 << 10
	r, count, changes := newRig(b), *resources*13/5, 0
	delete(r.Env, "PROBE_LOG")
	r.Write("app", testkit.Files{
		"blob.txt": strings.Repeat("0123456789abcdef", blobBytes/16),
		"Pulumi.yaml": things("app", count, func(i int) string { return lo.Ternary(i == 0, "${v}", fmt.Sprint(i)) + "${blob}" }) +
			"config: {v: {type: string, default: first}}\nvariables: {blob: {fn::readFile: blob.txt}}\n",
	})
	stack := r.newStack("app")
	r.time(r.ours("app", stack), fmt.Sprintf("+ %d created", withRoot(count)))
	state, err := os.Stat(filepath.Join(strings.TrimPrefix(r.Env["PULUMI_BACKEND_URL"], "file://"), ".pulumi", "stacks", "app", stack+".json"))
	require.NoError(b, err)
	r.watchMemory = true
	return contest{
		work: "one change in a large state", against: "the size of the state",
		subject: func() sample {
			changes++
			cmd := r.ours("app", stack)
			cmd.Args = append(cmd.Args, "--config", fmt.Sprint("v=change", changes))
			return r.time(cmd, "~ 1 updated")
		},
		baseline: func() sample { return sample{peakBytes: state.Size()} },
	}
}

// previewAnotherQueue needs no stand-in for AWS, since a preview of new resources makes no request.
func previewAnotherQueue(b *testing.B) contest {
	r, stacks := newRig(b), 0
	r.UseTerraformProviders()
	maps.Copy(r.Env, map[string]string{"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "for-no-account"})
	repo := sourcetest.NewRepo(b)
	repo.Commit(testkit.Example(b, "catalog"))
	source := repo.ServeOverHTTP("").URL + "//queue/aws?ref=main"
	preview := func() sample {
		return r.time(r.Command("preview", source, "--stack", fmt.Sprint("s", stacks), "--config", "name=orders",
			"--config", "aws:skipRequestingAccountId=true", "--config", "aws:skipCredentialsValidation=true"), "+ 3 to create")
	}
	b.Logf("the first instance took %s", preview().wall)
	return contest{
		work: "first preview of another instance of an AWS template", against: "an instance's next preview",
		subject: func() sample {
			stacks++
			return preview()
		},
		baseline: preview,
	}
}

// repeatTypeScript checks types, as Pulumi does by default.
func repeatTypeScript(b *testing.B) contest {
	const many = 25
	r := newRig(b)
	r.watchMemory = true
	delete(r.Env, "PULUMI_NODEJS_TRANSPILE_ONLY")
	r.Write("part", testkit.Files{
		"Pulumi.yaml":  "name: part\nruntime: nodejs\n",
		"package.json": `{"dependencies": {"@pulumi/pulumi": "^3"}}`,
		"index.ts":     "import * as pulumi from '@pulumi/pulumi';\nnew pulumi.Stash('name', {input: new pulumi.Config().require('name')});\n",
	})
	require.NoError(b, os.Symlink(testkit.Tool(b, "node", "node_modules"), r.Path("part", "node_modules")))
	deploying := func(count int) func() sample {
		folder := fmt.Sprint("app", count)
		text := "name: " + folder + "\nruntime: yaml\nresources:\n"
		for i := range count {
			text += fmt.Sprintf("  p%d: {type: stackyard:index:Program, properties: {source: ../part, config: {name: p%[1]d}}}\n", i)
		}
		r.Write(folder, testkit.Files{"Pulumi.yaml": text})
		// Each sub-program has its component, its scope and its resource.
		return r.creating(r.ours, folder, withRoot(3*count))
	}
	return contest{work: fmt.Sprintf("create %d TypeScript sub-programs of one source", many), against: "one", subject: deploying(many), baseline: deploying(1)}
}
