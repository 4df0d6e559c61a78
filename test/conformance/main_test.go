// Package conformance runs Pulumi's language conformance suite under our launchers.
package conformance

import (
	"context"
	"flag"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/language/yaml"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var (
	all      = flag.Bool("all", false, "run the whole suite, and not only CI's share")
	patience = flag.Duration("patience", 5*time.Minute, "how long one preview or update of a program may take")
)

// share is what CI runs: few tests, each of which once found a fault or takes a path that the others do not.
var share = map[string][]string{
	language.YAML: {
		"l1-builtin-secret", "l2-extension-and-base-resource", "l2-failed-create-continue-on-error", "l2-resource-asset-archive",
		"l2-resource-config", "l2-resource-option-alias", "l2-target-up-with-new-dependency", "provider-resource-component",
	},
	language.Python: {"l2-resource-option-hooks"},
	language.Go:     {"l2-parameterized-resource", "l2-extension-parameterized-resource"},
	language.NodeJS: {"l2-resource-secret"},
}

func TestMain(m *testing.M) {
	// The YAML launcher starts the binary that it is in.
	if slices.Equal(os.Args[1:], []string{yaml.Command}) {
		os.Exit(yaml.Serve(context.Background(), os.Stdin))
	}
	os.Exit(m.Run())
}

// suite names the tests that a language host can take. The others test the suite itself.
func suite() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tests.LanguageTests)), func(name string) bool { return strings.HasPrefix(name, "internal-") })
}

// goOffline gives this process, and so the programs that it launches, the environment of a test machine.
func goOffline(t *testing.T) {
	for name, value := range testkit.New(t).Env {
		t.Setenv(name, value)
	}
	// The generators are Pulumi's, so their output is not ours to compare with a snapshot.
	t.Setenv("PULUMI_ACCEPT", "true")
	http.DefaultClient.Transport = suiteFiles{}
	t.Cleanup(func() { http.DefaultClient.Transport = nil })
}

// suiteFiles answers the engine's requests for remote assets, which are the suite's own files in its repository.
type suiteFiles struct{}

func (suiteFiles) RoundTrip(request *http.Request) (*http.Response, error) {
	local := request.Clone(request.Context())
	_, local.URL.Path, _ = strings.Cut(request.URL.Path, "/tests/")
	return http.NewFileTransportFS(tests.LanguageTestdata).RoundTrip(local)
}

func TestConformance(t *testing.T) {
	goOffline(t)
	silence(t)
	for _, setUp := range []struct {
		runtime string
		kit     func(*testing.T) *kit
	}{{language.YAML, yamlKit}, {language.Python, pythonKit}, {language.Go, goKit}, {language.NodeJS, nodeKit}} {
		t.Run(setUp.runtime, func(t *testing.T) {
			names, kit := share[setUp.runtime], setUp.kit(t)
			if *all {
				names = suite()
			}
			for _, name := range names {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					require.Contains(t, suite(), name)
					if needsOwnProcess(name) {
						runApart(t)
					} else {
						conform(t, newTrial(t, kit, name))
					}
				})
			}
		})
	}
}

// conform holds a program to the suite's assertions when it runs alone, and to that run when it is a sub-program.
func conform(t *testing.T, trial *trial) {
	var alone []outcome
	t.Run("alone", func(t *testing.T) {
		skip, listed := findSkip(trial.kit.runtime, trial.name)
		if skip.hangs {
			t.Skip(skip.reason)
		}
		outcomes, err := trial.alone(t)
		if listed {
			skip.confirm(t, trial, err)
		}
		require.NoError(t, err)
		alone = outcomes
	})
	if alone == nil {
		return
	}
	t.Run("sub-program", func(t *testing.T) {
		nested, err := trial.asSubProgram(t)
		require.NoError(t, err)
		require.Empty(t, differences(alone, nested, departures[trial.name]), "the programs printed:\n%.4000s", &trial.output)
	})
}
