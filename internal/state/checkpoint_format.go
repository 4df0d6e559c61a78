package state

import (
	"cmp"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/stackyard-dev/stackyard/internal/state/journal"
)

// checkpointFile is apitype.VersionedCheckpoint, whose json.RawMessage would cost another copy of the state.
type checkpointFile struct {
	Version    int                  `json:"version"`
	Features   []string             `json:"features,omitempty"`
	Checkpoint apitype.CheckpointV3 `json:"checkpoint"`
}

// compactJSON is the encoding of Pulumi's checkpoints.
type compactJSON struct {
	// sizeHint is about the size of the result, so that its buffer need not be copied as it grows.
	sizeHint int64
}

func (c compactJSON) Marshal(value any) ([]byte, error) {
	content := journal.NewBuffer(c.sizeHint)
	err := journal.WriteJSON(content, value)
	return content.Bytes(), err
}

func (compactJSON) Unmarshal(data []byte, value any) error { return json.Unmarshal(data, value) }

// decodeCheckpoint reads a checkpoint in any of Pulumi's versions and compressions.
func decodeCheckpoint(content []byte) (apitype.TypedDeployment, error) {
	checkpoint, version, features, err := stack.UnmarshalVersionedCheckpointToLatestCheckpoint(
		encoding.Compress(compactJSON{}, encoding.DetectCompression(content)), content)
	if syntax, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		// Pulumi's own words for this are "place 1".
		err = fmt.Errorf("the checkpoint is not valid JSON: %w", syntax)
	}
	if err != nil {
		return apitype.TypedDeployment{}, err
	}
	return apitype.TypedDeployment{Deployment: cmp.Or(checkpoint.Latest, &apitype.DeploymentV3{}), Version: version, Features: features}, nil
}

// decodeStream is decodeCheckpoint with a third of the memory, for a file of today's format that is not compressed.
func decodeStream(content io.Reader) (state apitype.TypedDeployment, ok bool) {
	var file checkpointFile
	// With the first version's errors, the decoder would read the whole file ahead to check it.
	err := jsonv2.UnmarshalRead(content, &file, json.DefaultOptionsV1(), json.ReportErrorsWithLegacySemantics(false))
	if err != nil || file.Version < apitype.DeploymentSchemaVersionCurrent {
		return state, false
	}
	// Pulumi still judges the version and the features.
	header, _ := json.Marshal(checkpointFile{Version: file.Version, Features: file.Features})
	state, err = decodeCheckpoint(header)
	state.Deployment = cmp.Or(file.Checkpoint.Latest, state.Deployment)
	shareTexts(state.Deployment)
	return state, err == nil
}

// shareTexts has each resource keep one copy of a text that is in several of its properties, since outputs often repeat inputs.
func shareTexts(deployment *apitype.DeploymentV3) {
	for _, res := range deployment.Resources {
		first := map[string]any{}
		for _, properties := range []map[string]any{res.Inputs, res.Outputs} {
			for key, value := range properties {
				if text, isText := value.(string); isText {
					first[text] = cmp.Or(first[text], value)
					properties[key] = first[text]
				}
			}
		}
	}
}
