package component_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestFailingChildKeepsItsResources(t *testing.T) {
	// The root swallows what it can, and has dropped a resource of its own.
	m := machine(t, jsProgram("root", `
process.on("unhandledRejection", () => {});
if (config.require("how") === "well") file("own", "own.txt", "own");
new Program("child", { source: "./child", config: { how: config.require("how") } });`), jsProgram("child", `
const how = config.require("how");
if (how === "well") file("second", "second.txt", "second");
if (how === "throw") throw new Error("the child's own words");
if (how === "resource") exports.failed = thing("failing", { fail: true }).id;
exports.first = file("first", "first.txt", "first").id.apply(() => {
  if (how === "kill") process.kill(process.pid, "SIGKILL");
  if (how === "quit") process.reallyExit(0);
});`))
	m.Up("root", "-c", "how=well")
	deployed := m.Deployed(stack)
	require.Len(t, deployed, 3)

	for how, cause := range map[string]string{
		"throw": "the child's own words", "kill": "signal: killed", "quit": "ended before it had finished",
	} {
		require.Contains(t, m.FailUp("root", "-c", "how="+how, "--continue-on-error"), cause)
		require.Equal(t, deployed, m.Deployed(stack), how)
	}
	require.Contains(t, m.FailUp("root", "-c", "how=resource"), "told to fail")
	require.Equal(t, deployed, m.Deployed(stack))

	require.NoError(t, os.RemoveAll(m.Path("root", "child")))
	require.Contains(t, m.FailUp("root", "-c", "how=well"), "child")
	require.Equal(t, deployed, m.Deployed(stack))
}

func TestFailingChildInEachLanguage(t *testing.T) {
	t.Parallel()
	for language, breakIt := range map[string]func(files) files{
		"yaml": func(files) files {
			return files{"Pulumi.yaml": "name: child\nruntime: yaml\noutputs: {echo: {fn::readFile: ./missing}}"}
		},
		"python": func(files) files { return pythonProgram("child", "raise ValueError('missing')") },
		"go": func(f files) files {
			failing := `if _, err := config.Try(ctx, "missing"); err != nil { return err }; ctx.Export(`
			return files{"main.go": strings.Replace(f["main.go"], `ctx.Export(`, failing, 1)}
		},
	} {
		t.Run(language, func(t *testing.T) {
			child := children(t)[language]
			m := machine(t, calling("{name: child, text: kept}", ""), child)
			m.Up("root")
			m.Write("root/child", breakIt(child))
			require.Contains(t, m.FailUp("root"), "the sub-program child failed")
			require.Equal(t, files{"child.txt": "kept"}, m.Deployed(stack))
		})
	}
}

// richChild has every kind of resource that a replay must keep.
var richChild = yamlProgram("child", `
config:
	text: {type: string}
resources:
	thing: {type: probe:index:Thing, properties: {value: {fn::secret: "${text}"}}}
	pinned: {type: stackyard:index:File, properties: {path: pinned.txt, content: "${text}"}, options: {version: 1.0.0}}
	read: {type: probe:index:Thing, get: {id: existing}}
	own: {type: pulumi:providers:probe, properties: {region: own}}
	chosen: {type: probe:index:Thing, properties: {value: "${thing.value}"}, options: {provider: "${own}", parent: "${thing}"}}
	box: {type: probe:index:Box}
	nested: {type: stackyard:index:Program, properties: {source: ../nested, config: {probe:region: south}}}
outputs:
	echo: ${text}`)

// unknownRoot gives its child a value that is unknown whenever the resource that the config names is new.
func unknownRoot(t *testing.T) *testkit.Machine {
	m := machine(t, jsProgram("root", `
const input = thing(config.require("input"), { value: config.require("input"), fail: config.getBoolean("fail") });
const transforms = [({ type, props, opts }) =>
  type === "stackyard:index:File" ? { props: { ...props, content: pulumi.concat(props.content, "!") }, opts } : undefined];
const child = new Program("child", { source: "./child", config: { text: input.late } }, { transforms });
exports.echo = child.output("echo");
// Without its value, this one would fall back to a default, and write another file.
new Program("follower", { source: "./follower", config: { name: child.output("echo") } });`), richChild)
	m.Write("root/follower", fileChild)
	m.Write("root/nested", thingChild)
	return m
}

func TestUnknownConfigInAPreviewDeletesNothing(t *testing.T) {
	m := unknownRoot(t)
	first := m.Do("up", "root", "-s", "dev", "-c", "input=one")
	require.Equal(t, "one", first.Outputs["echo"])

	preview := m.Do("preview", "root", "-s", "dev", "-c", "input=two")
	require.Equal(t, "[unknown]", preview.Outputs["echo"])
	require.Empty(t, preview.Unpreviewed)

	updated := m.Do("up", "root", "-s", "dev", "-c", "input=two")
	require.Equal(t, "two", updated.Outputs["echo"])
	require.Equal(t, preview.Changes, updated.Changes, preview.Log)

	// This one cannot run on a placeholder, so all that is under it is registered as it was.
	m.Write("root/child", files{"Pulumi.yaml": richChild["Pulumi.yaml"] + "variables: {file: {fn::readFile: '${text}'}}\n"})
	preview = m.Do("preview", "root", "-s", "dev", "-c", "input=three")
	require.Equal(t, "child", preview.Unpreviewed[0].Program)
	require.Equal(t, 1, preview.Changes["delete"], "only the input: %s", preview.Log)
	require.Equal(t, 1, preview.Changes["create"], "only the input: %s", preview.Log)
	require.Equal(t, files{"pinned.txt": "two!", "two.txt": "hello"}, m.Deployed(stack))
}

func TestUnknownConfigInARealUpdateDeletesNothing(t *testing.T) {
	m := unknownRoot(t)
	m.Up("root", "-c", "input=one")
	children := func() (urns []string) {
		for _, resource := range m.State(stack).Resources {
			if strings.Contains(string(resource.URN), "stackyard:scope:") {
				urns = append(urns, string(resource.URN))
			}
		}
		return urns
	}
	before, log := children(), m.ProbeLog()
	requireKept := func() {
		t.Helper()
		// A preview refuses a state that fails Pulumi's integrity check.
		m.Do("preview", "root", "-s", "dev")
		require.ElementsMatch(t, before, children())
		require.Equal(t, files{"pinned.txt": "one!", "one.txt": "hello"}, m.Deployed(stack))
		require.Subset(t, append(log, "delete one"), m.ProbeLog())
	}

	// The new input is not a target, so it is not created.
	targeted := m.Start(m.Command("up", "root", "-s", "dev", "--skip-preview", "-c", "input=two", "--target", urn("stackyard:index:Program$**")))()
	require.Contains(t, targeted.String(), "not known yet")
	requireKept()

	m.FailUp("root", "-c", "input=two", "-c", "fail=true", "--continue-on-error")
	requireKept()

	require.Equal(t, "two", m.Up("root", "-c", "fail=false").Outputs["echo"])
}

func TestCycleFailsAtOnce(t *testing.T) {
	m := machine(t, calling("{}", ""), yamlProgram("ping", `
resources:
	next: {type: stackyard:index:Program, properties: {source: ../pong}}`))
	m.Write("root/pong", yamlProgram("pong", `
resources:
	next: {type: stackyard:index:Program, properties: {source: ../child}}`))
	require.Contains(t, m.FailUp("root"), "cycle: root -> ping (./child) -> pong (../pong) -> ping (../child)")
}

func TestNestingHasALimit(t *testing.T) {
	m := machine(t, calling("{}", ""), nil)
	for level := range 3 {
		m.Write("root"+strings.Repeat("/child", level+1), files{
			"Pulumi.yaml": strings.Replace(calling("{}", "")["Pulumi.yaml"], "name: root", fmt.Sprint("name: level", level+1), 1),
		})
	}
	m.Env["STACKYARD_MAX_NESTING"] = "2"
	require.Contains(t, m.FailUp("root"),
		"more than 2 deep (STACKYARD_MAX_NESTING): root -> level1 (./child) -> level2 (./child) -> level3 (./child)")
}

func TestCancellationReachesTheChild(t *testing.T) {
	gate := testkit.NewGate(t)
	m := machine(t, calling(`{gate: "${gate}"}`, ""), jsProgram("child", `
if (config.require("gate") === "none") {
  file("earlier", "earlier.txt", "earlier");
} else {
  process.on("SIGINT", () => { note("interrupted"); process.reallyExit(0); });
  thing("slow", { gate: config.require("gate") }).id.apply(() => thing("never"));
}`))
	m.Up("root", "-c", "gate=none")

	cmd, screen := m.Command("up", "root", "-s", "dev", "--skip-preview", "-c", "gate="+gate.URL), testkit.NewScreen(t)
	cmd.Stdout, cmd.Stderr = screen, screen
	require.NoError(t, cmd.Start())
	gate.Await()
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	screen.Await("Cancelling")
	require.Eventually(t, func() bool { return slices.Contains(m.ProbeLog(), "interrupted") }, 3*time.Minute, 20*time.Millisecond)
	gate.Open()
	require.Error(t, cmd.Wait())

	require.NotContains(t, m.ProbeLog(), "create never")
	require.Equal(t, files{"earlier.txt": "earlier"}, m.Deployed(stack))
	m.Resource(stack, "Thing::slow")
	require.Empty(t, m.State(stack).PendingOperations)
}

func TestPartlySkippedInstanceDoesNotPassForDroppedConfig(t *testing.T) {
	network := func(name, more string) files {
		return yamlProgram("network", "resources: {"+name+": {type: 'probe:index:Thing', properties: {value: main"+more+"}}}\noutputs: {id: '${"+name+".late}'}")
	}
	m := machine(t, jsProgram("root", `
const network = new Program("network", { source: "./middle" });
new Program("child", { source: "./child", config: { name: network.output("id") } });`), fileChild)
	m.Write("root/middle", jsProgram("middle", `exports.id = new Program("inner", { source: "../network" }).output("id");`))
	m.Write("root/network", network("old", ""))
	m.Up("root")

	m.Write("root/network", network("new", ""))
	require.Contains(t, m.Up("root", "--target", urn("stackyard:index:Program::child"), "--target-dependents").Log, "not known yet")
	require.Equal(t, files{"main.txt": "hello"}, m.Deployed(stack))

	m.Write("root/network", network("new", ", fail: true"))
	m.FailUp("root", "--continue-on-error")
	require.Equal(t, files{"main.txt": "hello"}, m.Deployed(stack))
}

func TestUnrelatedTargetLeavesInstancesAlone(t *testing.T) {
	root := func(input, more string) files {
		return calling(`{text: "${`+input+`.late}", probe:region: south}`, "\tother: {type: probe:index:Thing}\n\t"+input+": {type: probe:index:Thing}\n"+more)
	}
	m := machine(t, root("one", ""), richChild)
	m.Write("root/nested", thingChild)
	m.Up("root")
	log := m.ProbeLog()

	m.Write("root", root("two", "\tfresh: {type: stackyard:index:Program, properties: {source: ./child, config: {text: x, probe:region: south}}}"))
	for range 2 {
		m.Do("up", "root", "-s", "dev", "--target", urn("probe:index:Thing::other"))
	}
	require.Equal(t, log, m.ProbeLog())
}
