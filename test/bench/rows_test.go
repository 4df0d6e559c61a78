package bench_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const (
	// programSize is the number of resources in a small program.
	programSize = 10
	valueBytes  = 500
	stockCLI    = "Pulumi's CLI"
)

// stashes is a YAML program of resources that are built into the engine, so that neither side starts a provider.
func stashes(name string, count int) testkit.Files {
	var text strings.Builder
	fmt.Fprintf(&text, "name: %s\nruntime: yaml\nresources:\n", name)
	for i := range count {
		fmt.Fprintf(&text, "  r%d:\n    type: pulumi:index:Stash\n    properties:\n      input: v%0*d\n", i, valueBytes-1, i)
	}
	return testkit.Files{"Pulumi.yaml": text.String()}
}

// withRoot counts the resource that stands for the stack.
func withRoot(count int) int { return count + 1 }

func create(r *rig, backend string) contest {
	r.Write("app", stashes("app", *resources))
	return contest{
		work: fmt.Sprintf("create %d resources, %s", *resources, backend), against: stockCLI,
		subject: r.creating(r.ours, "app", withRoot(*resources)), baseline: r.creating(r.stock, "app", withRoot(*resources)),
	}
}

func createOnFiles(b *testing.B) contest { return create(newRig(b), "file backend") }

func createOnS3(b *testing.B) contest {
	r, store := newRig(b), statetest.S3(b)
	maps.Copy(r.Env, store.Env)
	r.Env["PULUMI_BACKEND_URL"] = store.URL
	return create(r, "S3")
}

func createTenTimesMore(b *testing.B) contest {
	r, large := newRig(b), 10**resources
	r.watchMemory = true
	r.Write("small", stashes("small", *resources))
	r.Write("large", stashes("large", large))
	return contest{
		work: fmt.Sprintf("create %d resources", large), against: fmt.Sprintf("creating %d", *resources),
		subject: r.creating(r.ours, "large", withRoot(large)), baseline: r.creating(r.ours, "small", withRoot(*resources)),
	}
}

func changeNothing(key, passphrase string) func(*testing.B) contest {
	return func(b *testing.B) contest {
		r := newRig(b)
		r.Env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
		r.Write("app", stashes("app", programSize))
		return contest{
			work: fmt.Sprintf("`up` of %d resources with no changes, and %s", programSize, key), against: stockCLI,
			subject:  r.repeating(r.ours, "app", r.newStack("app"), withRoot(programSize)),
			baseline: r.repeating(r.stock, "app", r.newStack("app"), withRoot(programSize)),
		}
	}
}

// rerunTemplate serves an example as published templates are: with placeholders, and no lock file.
func rerunTemplate(example, language string) func(*testing.B) contest {
	return func(b *testing.B) contest {
		r, project := newRig(b), testkit.Example(b, example)
		project["Pulumi.yaml"] = strings.Replace(project["Pulumi.yaml"],
			"runtime: python", "runtime: {name: python, options: {virtualenv: venv}}", 1)
		r.Write("app", project)
		template := testkit.Files{}
		for path, content := range project {
			template["app/"+path] = strings.ReplaceAll(content, "hello-"+example, "${PROJECT}")
		}
		delete(template, "app/go.sum")
		repo := sourcetest.NewRepo(b)
		repo.Commit(template)
		return contest{
			work: "second run of a " + language + " template from git", against: "the program in place",
			subject:  r.repeating(r.ours, repo.ServeOverHTTP("").URL+"//app?ref=main", "fetched", withRoot(1)),
			baseline: r.repeating(r.ours, "app", "local", withRoot(1)),
		}
	}
}

func splitIntoPrograms(b *testing.B) contest {
	r, programs := newRig(b), *resources/programSize
	r.Write("inline", stashes("inline", *resources))
	root := "name: split\nruntime: yaml\nresources:\n"
	for i := range programs {
		name := fmt.Sprintf("part%d", i)
		r.Write("parts/"+name, stashes(name, programSize))
		root += fmt.Sprintf("  %s: {type: stackyard:index:Program, properties: {source: ../parts/%[1]s}}\n", name)
	}
	r.Write("split", testkit.Files{"Pulumi.yaml": root})
	// Each sub-program adds its component and its scope.
	return contest{
		work: fmt.Sprintf("create %d sub-programs of %d resources", programs, programSize), against: fmt.Sprintf("the %d inline", *resources),
		subject: r.creating(r.ours, "split", withRoot(*resources+2*programs)), baseline: r.creating(r.ours, "inline", withRoot(*resources)),
	}
}
