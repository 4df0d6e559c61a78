package component_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestAPlainPathMeansTheSubProgramsFile(t *testing.T) {
	const reader = `
resources:
	upload: {type: probe:index:Thing, properties: {path: ./policy.txt}}
	own: {type: pulumi:providers:probe, properties: {keyFile: key}}
	chosen: {type: probe:index:Thing, options: {provider: "${own}"}}
outputs:
	seen: ["${upload.pathText}", {fn::invoke: {function: probe:index:echo, arguments: {path: policy.txt}, return: value}}, "${upload.where}", "${chosen.where}"]`
	root := func(instances string) files {
		return yamlProgram("root", "resources:\n\tmine: {type: probe:index:Thing, properties: {path: ./policy.txt}}\n"+instances)
	}
	const plain = "\tplain: {type: stackyard:index:Program, properties: {source: ./child}}\n"
	m := machine(t, root(plain+`
	set: {type: stackyard:index:Program, properties: {source: ./other, config: {probe:region: south}}}
outputs: {mine: "${mine.pathText}", plain: "${plain.outputs.seen}", set: "${set.outputs.seen}"}`), nil)
	for _, name := range []string{"root", "root/child", "root/other"} {
		m.Write(name, files{"policy.txt": " of " + name, "key": "key of " + name})
	}
	m.Write("root/child", yamlProgram("child", reader))
	m.Write("root/other", yamlProgram("other", reader))

	// The root's provider keeps the root's key, whichever folder it serves.
	require.Equal(t, map[string]any{
		"mine":  " of root",
		"plain": []any{" of root/child", " of root/child", "/key of root", "/key of root/child"},
		"set":   []any{" of root/other", " of root/other", "/southkey of root", "/key of root/other"},
	}, m.Do("up", "root", "-s", "dev", "-c", "probe:keyFile=key").Outputs)
	require.Equal(t, "./policy.txt", m.Resource(stack, "scope:plain$probe:index:Thing::upload").Inputs["path"])

	// No program runs for a delete. If its source is gone, no other's file stands in for its own.
	require.NoError(t, os.RemoveAll(m.Path("root", "other")))
	m.Write("root", root(plain))
	m.Up("root")
	require.Contains(t, m.ProbeLog(), "delete upload")
	m.Write("elsewhere", files{"policy.txt": " of elsewhere"})
	destroy := m.Command("destroy", "-s", stack, "--yes")
	destroy.Dir = m.Path("elsewhere")
	m.Succeed(destroy)
	require.Subset(t, m.ProbeLog(), []string{"delete of root/child upload", "delete of root mine"})
}

func TestASecretThatIsReadPlainlyStaysSecretInAnyForm(t *testing.T) {
	const body = `
import base64, json, urllib.parse
password = pulumi.Config().require("password")
forms = {
    "url": f"postgres://app:{password}@db", "quoted": "postgres://app:" + urllib.parse.quote(password, safe="") + "@db",
    "json": json.dumps({"password": password}), "nested": base64.b64encode(json.dumps([password]).encode()).decode(),
    **{f"base64 at {n}": "Basic " + base64.b64encode(("u" * n + password + "!").encode()).decode() for n in range(3)},
}
for name, text in forms.items():
    pulumi.CustomResource("probe:index:Thing", name, {"value": text})
    pulumi.export(name, text)
    print("prints", len(password) > 2 and text)
pulumi.export("harmless", "plain")`
	instance := func(name, password string) string {
		return "\t" + name + ": {type: stackyard:index:Program, properties: {source: ./child, config: {password: {fn::secret: '" + password + "'}}}}\n"
	}
	m := machine(t, yamlProgram("root", "resources:\n"+instance("short", "Z§")+instance("long", `c0rrect/h"orse@staple`)+`
	own: {type: probe:index:Thing, properties: {value: {fn::readFile: copy}}}
outputs: {short: "${short.secretOutputs}", long: "${long.secretOutputs}"}`), pythonProgram("child", body))
	m.Write("root", files{"copy": "token=of-the-root"})

	report := m.Up("root", "--secret", "token=of-the-root")
	hidden := []any{"base64 at 0", "base64 at 1", "base64 at 2", "json", "nested", "quoted", "url"}
	require.Equal(t, map[string]any{"short": hidden, "long": hidden}, report.Outputs)
	require.NotRegexp(t, `c0rrect|WyJjMHJyZWN0`, report.Log)
	for _, res := range m.State(stack).Resources {
		if res.Type == "probe:index:Thing" {
			require.Contains(t, res.Inputs["value"], "ciphertext", res.URN)
			require.Contains(t, res.Outputs["value"], "ciphertext", res.URN)
		}
	}
}

func TestANullInAnExportedMapSurvives(t *testing.T) {
	m := machine(t, calling("{}", `	user: {type: probe:index:Thing, properties: {value: {inner: "${child.outputs.map}", own: {}}}}
outputs: {bare: '${child.outputs.bare}', own: {}, map: '${child.outputs.map}', json: {fn::toJSON: '${child.outputs.map}'}}`),
		jsProgram("child", `exports.map = { none: null, list: [null, { none: null }] }; exports.bare = { none: null };`))
	want := map[string]any{"none": nil, "list": []any{nil, map[string]any{"none": nil}}}
	outputs := m.Up("root").Outputs
	require.Equal(t, map[string]any{"inner": want, "own": map[string]any{}}, m.Resource(stack, "Thing::user").Inputs["value"])
	require.Equal(t, []any{map[string]any{"none": nil}, map[string]any{}}, []any{outputs["bare"], outputs["own"]})
	require.JSONEq(t, `{"none": null, "list": [null, {"none": null}]}`, outputs["json"].(string))
	require.Equal(t, want, outputs["map"])
}

func TestAPreviewSaysOnceThatAStackFileIsNotRead(t *testing.T) {
	m := machine(t, calling("{}", "\tagain: {type: stackyard:index:Program, properties: {source: ./child}}"), thingChild)
	m.Write("root/child", files{"Pulumi.dev.yaml": "config: {child:text: ignored}\n"})
	require.Equal(t, 1, strings.Count(m.Do("up", "root", "-s", "dev", "--diff").Log, "Pulumi.dev.yaml of child is not read"))
}

func TestASubProgramsOwnSettingsApply(t *testing.T) {
	const resources = `
resources:
	thing: {type: probe:index:Thing, properties: {autoName: true}}
	box: {type: probe:index:Box}`
	m := machine(t, calling("{boxed: of the child}", "\tmine: {type: probe:index:Thing, properties: {autoName: true}}"),
		yamlProgram("child", `config: {pulumi:autonaming: {value: {pattern: "${project}-${name}"}}}`+resources))
	m.Up("root", "-c", "boxed=of the root")
	require.Equal(t, "child-thing", m.Resource(stack, "Thing::thing").Inputs["name"])
	require.Regexp(t, "^mine-", m.Resource(stack, "Thing::mine").Inputs["name"])
	require.Equal(t, "of the child", m.Resource(stack, "Thing::box-thing").Inputs["value"])

	m.Write("root/child", yamlProgram("child", `config: {pulumi:disable-default-providers: {value: [probe]}}`+resources))
	require.Contains(t, m.FailUp("root"), "rules out the default provider of probe")
}

func TestTwoInstancesCannotShareANameFromTheStack(t *testing.T) {
	root := func(second string) files {
		return calling("{}", "\tsecond: {type: stackyard:index:Program, properties: {source: ./child, config: "+second+"}}")
	}
	m := machine(t, root("{}"), jsProgram("child", `
thing("bucket", { name: config.get("name") ?? pulumi.getProject() + "-" + pulumi.getStack(), region: config.get("region") });
thing("alike", { name: "main", description: "for " + pulumi.getStack() });`))
	require.Contains(t, m.Fail("up", "root", "-s", "dev", "--yes"), "would both give bucket the same name")
	require.Empty(t, m.ProbeLog())
	for _, second := range []string{"{name: other-dev}", "{region: south}"} {
		m.Write("root", root(second))
		m.Do("preview", "root", "-s", "dev")
	}
}

func TestWhatUsesConfigIsDeletedBeforeWhatThatComesFrom(t *testing.T) {
	root := func(zone string) files {
		return calling(`{text: "${network.id}", other: fixed}`,
			"\tnetwork: {type: probe:index:Server, properties: {address: the-network, zone: "+zone+"}, options: {deleteBeforeReplace: true}}")
	}
	m := machine(t, root("north"), yamlProgram("child", `
config: {text: {type: string}, other: {type: string}}
resources:
	user: {type: probe:index:Server, properties: {zone: "in ${text}"}}
	bystander: {type: probe:index:Server, properties: {zone: "${other}"}}`))
	m.Up("root")
	id := func(name string) any { return m.Resource(stack, "Server::"+name).ID }
	user, bystander := id("user"), id("bystander")

	// The new network has the old one's ID, so no input tells that what was in it is gone.
	m.Write("root", root("south"))
	m.Do("up", "root", "-s", "dev")
	require.NotEqual(t, user, id("user"))
	require.Equal(t, bystander, id("bystander"))
	require.Len(t, testkit.ReadTree(t, m.Env["PROBE_CLOUD"]), 3)
}

func TestARefreshDoesNotTakeAMovedProgramsFileForDeleted(t *testing.T) {
	m := machine(t, calling("{}", ""), yamlProgram("child", "resources: {file: {type: probe:index:Server, properties: {value: ./out.txt}}}"))
	m.Up("root")
	require.NoError(t, os.Rename(m.Path("root", "child"), m.Path("root", "moved")))
	require.NoError(t, os.Remove(m.Env["PROBE_CLOUD"]+"/"+m.Servers()[0]))
	require.Contains(t, m.Fail("refresh", "root", "-s", "dev", "--yes"), "nothing tells whether it exists")

	require.NoError(t, os.Rename(m.Path("root", "moved"), m.Path("root", "child")))
	require.Equal(t, 1, m.Do("refresh", "root", "-s", "dev").Changes["delete"])
}
