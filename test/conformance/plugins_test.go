package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// versions are those that the suite expects of its policy packs and providers.
var versions = map[string]string{
	"analyze-stack": "1.0.0", "config": "2.0.0", "config-schema": "3.0.0", "dryrun": "1.0.0", "enforcement-config": "3.0.0", "invalid": "1.0.0",
	"remediate": "3.0.0", "resource-metadata": "1.0.0", "simple": "1.0.0", "stack-config": "2.0.0", "stack-tags": "2.0.0", "unknowns": "1.0.0",
	"builtin-info-component": "37.0.0", "conformance-component": "22.0.0", "nested-failure": "63.0.0",
}

// writePlugins makes the folders of the policy packs and providers that a test wants in its own language.
// One program in testdata serves all the packs, and one all the providers, by the name that is written into it here.
func (tr *trial) writePlugins(t *testing.T, test tests.LanguageTest) (policies, providers string) {
	write := func(kind string, names []string) string {
		source, dir := filepath.Join("testdata", tr.kit.runtime, kind), filepath.Join(tr.dir, kind)
		if _, err := os.Stat(source); err != nil {
			return ""
		}
		files := testkit.Merge(testkit.ReadTree(t, source), testkit.Files{"schema.json": testkit.Read(t, "testdata", "schema.json")})
		for _, name := range names {
			fill := strings.NewReplacer("PLUGIN_NAME", name, "PLUGIN_VERSION", versions[name])
			sourcetest.WriteFiles(t, filepath.Join(dir, name), lo.MapValues(files, func(text, _ string) string { return fill.Replace(text) }))
		}
		return dir
	}
	packs := lo.FlatMap(test.Runs, func(run tests.TestRun, _ int) []string { return lo.Keys(run.PolicyPacks) })
	return write("policies", packs), write("providers", test.LanguageProviders)
}

// policyVariables are what our plugin host tells a policy pack. The suite's host is in its place.
func (h *host) policyVariables() ([]string, error) {
	i, isPreview := h.record.current()
	values, err := h.record.test.Runs[i].Config.Decrypt(config.Base64Crypter)
	if err != nil {
		return nil, err
	}
	variables, err := language.PolicyVariables(plugin.PolicyAnalyzerOptions{
		Organization: "organization", Project: h.name, Stack: "test", DryRun: isPreview, Config: values,
	})
	return lo.MapToSlice(variables, func(name, value string) string { return name + "=" + value }), err
}
