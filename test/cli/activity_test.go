package cli_test

import (
	"bufio"
	"io"
	"regexp"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestWhatTakesLongSaysWhatItIs(t *testing.T) {
	t.Parallel()
	for said, arguments := range map[string]func(m *testkit.Machine, gate *testkit.Gate) string{
		"Fetching the source": func(_ *testkit.Machine, gate *testkit.Gate) string { return gate.URL + "/app.tar.gz" },
		"Calling probe:index:echo": func(m *testkit.Machine, gate *testkit.Gate) string {
			m.Write("app", yamlProgram(`variables: {slow: {fn::invoke: {function: "probe:index:echo", arguments: {gate: "`+gate.URL+`"}}}}`))
			return "app"
		},
	} {
		t.Run(said, func(t *testing.T) {
			t.Parallel()
			m, gate := testkit.New(t), testkit.NewGate(t)
			cmd := m.Command("preview", arguments(m, gate), "-s", "dev")
			output := lo.Must(cmd.StdoutPipe())
			cmd.Stderr = cmd.Stdout
			require.NoError(t, cmd.Start())
			gate.Await()
			reported := regexp.MustCompile(said + ` \(\d+s\)`).MatchReader(bufio.NewReader(output))
			gate.Open()
			_, _ = io.Copy(io.Discard, output)
			_ = cmd.Wait()
			require.True(t, reported)
		})
	}
}
