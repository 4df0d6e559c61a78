package operator

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func TestStatusOutputsAreMaskedAndBounded(t *testing.T) {
	all, err := newOutputs(run.Result{
		Outputs: map[string]any{"a b": "plain", "a:b": run.SecretText, "huge": strings.Repeat("x", maxStatusOutputBytes), "small": 1},
		Secrets: map[string]any{"a:b": "hush"},
	})
	require.NoError(t, err)

	shown := map[string]string{}
	for key, value := range all.masked() {
		shown[key] = string(value.Raw)
	}

	assert.Equal(t, map[string]string{"a_b": `"[secret]"`, "huge": `"[too large]"`, "small": "1"}, shown)
	assert.Len(t, all.values["huge"], maxStatusOutputBytes+2, "the Secret has it whole")
}

func TestALongMessageKeepsBothEnds(t *testing.T) {
	short := shorten("what"+strings.Repeat("é", 1000)+"why", 100)

	assert.LessOrEqual(t, len(short), 100)
	assert.True(t, strings.HasPrefix(short, "what") && strings.HasSuffix(short, "why") && utf8.ValidString(short), short)
}
