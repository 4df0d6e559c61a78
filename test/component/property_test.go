package component_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// randomProgram writes resources of every kind, each tied at random to earlier ones.
func randomProgram(random *rand.Rand) files {
	const size = 14
	var body strings.Builder
	var all, things, providers []string
	maybe := func(format string, from []string) string {
		if len(from) == 0 || random.IntN(2) == 0 {
			return ""
		}
		return fmt.Sprintf(format, from[random.IntN(len(from))])
	}
	for i := range size {
		name := fmt.Sprint("r", i)
		options := maybe("parent: %s, ", all) + maybe("dependsOn: [%s], ", all) + maybe("%s: true, ", []string{"protect", "retainOnDelete"})
		var value string
		switch random.IntN(8) {
		case 0:
			value = fmt.Sprintf(`new pulumi.ComponentResource("test:index:Group", %q, {}, {%s})`, name, options)
		case 1:
			value = fmt.Sprintf(`new pulumi.ComponentResource("probe:index:Box", %q, {where: undefined}, {%s}, true)`, name, options)
		case 2:
			value, providers = fmt.Sprintf(`new pulumi.ProviderResource("probe", %q, {region: %[1]q})`, name), append(providers, name)
		case 3:
			value = fmt.Sprintf(`thing(%q, {}, {id: "existing", %s})`, name, maybe("provider: %s", providers))
		default:
			input := fmt.Sprintf("[%d, %s%s]", random.IntN(100), maybe("%s.late, ", things), maybe("pulumi.secret(%q)", []string{"hush"}))
			value, things = fmt.Sprintf(`thing(%q, {value: %s}, {%s%s})`, name, input, options, maybe("provider: %s", providers)), append(things, name)
			fmt.Fprintf(&body, "exports.%s = pulumi.output(0).apply(() => ({value: %[1]s.value, where: %[1]s.where}));\n", name)
		}
		fmt.Fprintf(&body, "const %s = %s;\n", name, value)
		if !slices.Contains(providers, name) {
			all = append(all, name)
		}
	}
	return jsProgram("child", body.String())
}

// shapeOf describes a stack's resources, less its URN prefix and what differs by chance.
func shapeOf(t *testing.T, m *testkit.Machine, stack string) map[string]string {
	replacer := strings.NewReplacer(
		urn("stackyard:index:Program$stackyard:scope:child::scope"), "ROOT",
		urn("stackyard:index:Program$stackyard:scope:child$"), "",
		urn(""), "",
		"urn:pulumi:dev::child::pulumi:pulumi:Stack::child-dev", "ROOT",
		"urn:pulumi:dev::child::", "")
	chance := regexp.MustCompile(`"ciphertext":"[^"]*"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	shape := map[string]string{}
	for _, state := range m.State(stack).Resources {
		if state.Type == resource.RootStackType || strings.Contains(string(state.Type), "stackyard") {
			continue
		}
		slices.Sort(state.Dependencies)
		for _, urns := range state.PropertyDependencies {
			slices.Sort(urns)
		}
		state.Created, state.Modified, state.SourcePosition, state.StackTrace = nil, nil, "", nil
		encoded, err := json.Marshal(state)
		require.NoError(t, err)
		shape[replacer.Replace(string(state.URN))] = chance.ReplaceAllString(replacer.Replace(string(encoded)), "")
	}
	return shape
}

func TestProgramIsTheSameAloneAndAsAComponent(t *testing.T) {
	t.Parallel()
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := machine(t, calling("{}", "outputs:\n\tchild: ${child.outputs}"), randomProgram(rand.New(rand.NewPCG(seed, 1))))
			alone, nested := m.Up("root/child", "--show-secrets"), m.Up("root", "--show-secrets")
			require.NotEmpty(t, alone.Outputs)
			require.Equal(t, alone.Outputs, nested.Outputs["child"])
			require.Equal(t, shapeOf(t, m, "child/dev"), shapeOf(t, m, stack))
		})
	}
}
