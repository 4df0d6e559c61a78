package state

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStreamIsDecodedAsPulumiDecodesIt(t *testing.T) {
	const checkpoint = `"checkpoint": {"stack": "dev", "latest": {"resources": [{"urn": "a", "inputs": {"a": "<é>", "n": 1e3, "none": null},
		"outputs": {"a": "<é>", "list": ["<é>"]}}]}}`
	for content, streams := range map[string]bool{
		`{"version": 3, ` + checkpoint + `}`:                                true,
		`{` + checkpoint + `, "version": 4, "features": ["taint"]}`:         true,
		`{"version": 3, "checkpoint": {"stack": "dev"}}`:                    true,
		`{"version": 4, "features": ["from-tomorrow"], ` + checkpoint + `}`: false,
		`{"version": 9, ` + checkpoint + `}`:                                false,
		`{"version": 2, ` + checkpoint + `}`:                                false,
		`{"version": 3, ` + checkpoint + `} and more`:                       false,
		`{"version": 3, ` + checkpoint:                                      false,
	} {
		streamed, ok := decodeStream(strings.NewReader(content))
		require.Equal(t, streams, ok, content)
		if ok {
			assert.Equal(t, lo.Must(decodeCheckpoint([]byte(content))), streamed)
			assert.Equal(t, lo.Must(json.Marshal(streamed)), lo.Must(compactJSON{}.Marshal(streamed)))
		}
	}
}
