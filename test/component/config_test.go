package component_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestConfigTakesStructuresOutputsAndDefaults(t *testing.T) {
	child := jsProgram("child", `
exports.seen = pulumi.runtime.allConfig();
exports.names = [pulumi.getProject(), pulumi.getStack(), pulumi.getOrganization()];`)
	child["Pulumi.yaml"] += "config:\n  size: {type: integer, default: 3}\n  ports: {type: array, items: {type: integer}}\n"
	m := machine(t, calling(`{ports: [80, 443], limits: {cpu: "1"}, late: "${other.late}", code: "007", on: true}`, `
	other:
		type: probe:index:Thing
outputs:
	child: ${child.outputs}`), child)

	report := m.Up("root", "-c", "mine=private", "--secret", "token=hunter2", "-c", "probe:region=north")
	require.Equal(t, map[string]any{
		"seen": map[string]any{
			"child:ports": "[80,443]", "child:limits": `{"cpu":"1"}`, "child:late": "late",
			"child:code": "007", "child:on": "true", "child:size": "3",
		},
		"names": []any{"child", "dev", "organization"},
	}, report.Outputs["child"])
	require.Contains(t, report.Log, `child declares no config "limits"`)
}

func TestConfigIsCheckedAgainstTheChild(t *testing.T) {
	m := machine(t, calling("{size: large}", ""), yamlProgram("child", `
config:
	size: {type: integer}
	owner: {type: string, description: Who to call}`))
	log := m.FailUp("root")
	require.Regexp(t, `size.*integer`, log)
	require.Regexp(t, `owner.*Who to call`, log)
}

func TestSecretsStaySecretBothWays(t *testing.T) {
	// The child reads each secret with a plain get, which strips its secrecy.
	child := jsProgram("child", `
const given = config.require("given"), declared = config.require("declared"), nested = config.requireObject("db").password;
thing("exact", { value: given });
thing("embedded", { value: { url: "postgres://me:" + nested + "@host" } });
thing("declared", { value: [declared] });
console.log("the child prints", given, declared, nested);
thing("number", { value: config.requireObject("db").pin });
thing("key", { value: { [nested]: 1 } });
exports.echo = given;
exports.own = pulumi.secret("made-by-the-child");`)
	child["Pulumi.yaml"] += "config:\n  declared: {type: string, secret: true}\n"
	m := machine(t, calling(`{given: "${token}", declared: "${plain}", db: {user: me, pin: {fn::secret: 4433221100}, password: {fn::secret: nested-secret}}}`, `
outputs:
	echo: ${child.outputs.echo}
	own: ${child.outputs.own}
variables:
	plain: {fn::join: ["-", [declared, secret]]}`), child)

	report := m.Do("up", "root", "-s", "dev", "--secret", "token=given-secret", "--diff")
	require.Equal(t, map[string]any{"echo": "[secret]", "own": "[secret]"}, report.Outputs)
	require.Contains(t, report.Log, "the child prints [secret] [secret] [secret]")
	for _, secret := range []string{"given-secret", "declared-secret", "nested-secret", "made-by-the-child", "4433221100"} {
		require.NotContains(t, report.Log, secret)
		m.RequireNowhere(secret, m.Home)
	}
	shown := testkit.Decode[map[string]any](t, m.Run("outputs", "-s", stack, "--json", "--show-secrets"))
	require.Equal(t, map[string]any{"echo": "given-secret", "own": "made-by-the-child"}, shown)
}

func TestDeclaredSecretInsideAnObject(t *testing.T) {
	child := jsProgram("child", `thing("db", { value: config.requireObject("db").password });`)
	child["Pulumi.yaml"] += "config:\n  db.password: {type: string, secret: true}\n"
	m := machine(t, calling(`{db: {password: "${plain}"}}`, `
variables:
	plain: {fn::join: ["-", [declared, secret]]}`), child)

	log := m.Do("up", "root", "-s", "dev", "--diff").Log
	require.NotContains(t, log, "declared-secret")
	require.NotContains(t, log, "declares no config")
	m.RequireNowhere("declared-secret", m.Home)
}

// whereChild exports where each way of using a provider ends up.
var whereChild = yamlProgram("child", `
resources:
	thing: {type: probe:index:Thing}
	read: {type: probe:index:Thing, get: {id: existing}}
	box: {type: probe:index:Box}
	own: {type: pulumi:providers:probe, properties: {region: own}}
	chosen: {type: probe:index:Thing, options: {provider: "${own}"}}
variables:
	invoked: {fn::invoke: {function: probe:index:echo, return: where}}
outputs:
	all: ["${thing.where}", "${read.where}", "${box.where}", "${invoked}"]
	chosen: ${chosen.where}`)

func TestProviderSettingsReachTheChild(t *testing.T) {
	m := machine(t, yamlProgram("root", `
resources:
	passed: {type: pulumi:providers:probe, properties: {profile: passed, region: west}}
	plain: {type: stackyard:index:Program, properties: {source: ./child}}
	set: {type: stackyard:index:Program, properties: {source: ./child, config: {probe:region: south}}}
	given: {type: stackyard:index:Program, properties: {source: ./child}, options: {providers: ["${passed}"]}}
	both:
		type: stackyard:index:Program
		properties: {source: ./child, config: {probe:region: south}}
		options: {providers: ["${passed}"]}
	defaulted: {type: stackyard:index:Program, properties: {source: ./defaulted}}
	overruled: {type: stackyard:index:Program, properties: {source: ./defaulted}, options: {providers: ["${passed}"]}}
	nested: {type: stackyard:index:Program, properties: {source: ./middle, config: {probe:region: south}}}
outputs:
	plain: ${plain.outputs}
	set: ${set.outputs}
	given: ${given.outputs}
	both: ${both.outputs}
	defaulted: ${defaulted.outputs}
	overruled: ${overruled.outputs}
	nested: ${nested.outputs.inner}`), whereChild)
	m.Write("root/defaulted", files{"Pulumi.yaml": whereChild["Pulumi.yaml"] + "template: {config: {probe:region: {default: east}}}\n"})
	m.Write("root/middle", yamlProgram("middle", `
resources:
	inner: {type: stackyard:index:Program, properties: {source: ../child}}
outputs:
	inner: ${inner.outputs}`))

	expected := map[string]any{}
	for name, where := range map[string]string{
		"plain": "root/north", "set": "root/south", "given": "passed/west", "both": "passed/south",
		"defaulted": "root/east", "overruled": "passed/west", "nested": "root/south",
	} {
		expected[name] = map[string]any{"all": []any{where, where, where, where}, "chosen": "/own"}
	}
	require.Equal(t, expected, m.Do("up", "root", "-s", "dev", "-c", "probe:profile=root", "-c", "probe:region=north").Outputs)
	m.Up("root", "--expect-no-changes")
}
