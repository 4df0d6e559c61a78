package component_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWithNoMemoryToSpareNestedProgramsRunOneAtATime(t *testing.T) {
	// The note of the end is made before the last request, after which another program may start.
	const noting = `note("start"); exports.done = pulumi.all(parts).apply(() => { note("end"); return true; });`
	pair := func(source string) string {
		return `const parts = ["a", "b"].map((name) => new Program(pulumi.getProject() + config.get("id") + name,
			{source: "` + source + `", config: {id: config.get("id") + name}}).outputs);`
	}
	m := machine(t, jsProgram("root", pair("./child")), jsProgram("child", pair("./leaf")+noting))
	m.Write("root/child/leaf", jsProgram("leaf", `const parts = [file("file", config.get("id"), "text").id];`+noting))
	m.Env["STACKYARD_MAX_SUBPROGRAM_BYTES"] = "1PB"
	m.Do("up", "root", "-s", "dev", "--skip-preview")
	require.Equal(t, strings.Fields(strings.Repeat("start start end start end end ", 2)), m.ProbeLog())

	m.Env["STACKYARD_MAX_SUBPROGRAM_BYTES"] = "plenty"
	require.Contains(t, m.Fail("preview", "root", "-s", "dev"), `STACKYARD_MAX_SUBPROGRAM_BYTES: "plenty" is not a size`)
}
