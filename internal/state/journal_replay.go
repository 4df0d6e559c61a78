package state

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
)

// byteStringFeature marks a state with text that is not UTF-8. The replayer cannot see such text inside a secret, so
// the feature is taken from what the engine recorded.
const byteStringFeature = "byteString"

// journalRecord is one line of a journal. Exactly one field is set.
type journalRecord struct {
	// Start is the first record.
	Start *journalStart `json:"start,omitempty"`
	// Entry is what Pulumi's engine says of a step.
	Entry *apitype.JournalEntry `json:"entry,omitempty"`
	// Checkpoint is the digest of a checkpoint that the journal may be replayed over:
	// the one that the update found, or one that it is about to write.
	Checkpoint string `json:"checkpoint,omitempty"`
}

// journalStart holds all that a replay starts from, since the update overwrites the checkpoint that it began with.
type journalStart struct {
	// Update goes into the history if the update never ends.
	Update backend.UpdateInfo `json:"update"`
	// Base is the state before the update. Entries name its resources by their position.
	Base     apitype.DeploymentV3 `json:"base"`
	Features []string             `json:"features,omitempty"`
	// History is the newest entry of the history before the update.
	History *string `json:"history,omitempty"`
}

// replay returns the state after entries. It needs no key, and changes none of its arguments.
func (start *journalStart) replay(entries []apitype.JournalEntry) (state apitype.TypedDeployment, err error) {
	// Pulumi's replayer panics on inconsistent entries.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the journal's entries do not fit together: %v", cause)
		}
	}()
	replayer := backend.NewJournalReplayer(cloneDeployment(&start.Base))
	byteStrings := slices.Contains(start.Features, byteStringFeature)
	for _, entry := range entries {
		byteStrings = byteStrings || entry.RequiresByteString
		if entry.Kind == apitype.JournalEntryKindRebuiltBaseState {
			// Start a new replayer after a refresh. The old one would drop dependencies on resources that are renamed
			// later.
			if state, err = replayer.GenerateDeployment(); err == nil {
				replayer = backend.NewJournalReplayer(state.Deployment)
			}
		} else {
			err = replayer.Add(cloneEntry(entry))
		}
		if err != nil {
			return state, err
		}
	}
	if state, err = replayer.GenerateDeployment(); err != nil {
		return state, err
	}
	if byteStrings && !slices.Contains(state.Features, byteStringFeature) {
		state.Version, state.Features = apitype.DeploymentSchemaVersionLatest, slices.Sorted(slices.Values(append(state.Features, byteStringFeature)))
	}
	normalize(state.Deployment)
	return state, nil
}

// normalize gives a deployment the form that Pulumi's snapshot manager would write.
func normalize(deployment *apitype.DeploymentV3) {
	slices.SortStableFunc(deployment.PendingOperations, func(a, b apitype.OperationV2) int {
		return cmp.Or(cmp.Compare(a.Resource.URN, b.Resource.URN), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Resource.ID, b.Resource.ID))
	})
	maps.DeleteFunc(deployment.Extensions, func(ref apitype.ExtensionRef, _ apitype.Extension) bool {
		return !slices.ContainsFunc(deployment.Resources, func(res apitype.ResourceV3) bool { return res.ExtensionRef == ref })
	})
	deployment.Metadata.IntegrityErrorMetadata = nil
	fault := snapshot.VerifyIntegrity(deployment)
	if fault != nil && (backend.DisableIntegrityChecking || !repair(deployment)) {
		deployment.Metadata.IntegrityErrorMetadata = &apitype.SnapshotIntegrityErrorMetadataV1{
			Version: deployment.Manifest.Version, Command: "stackyard", Error: fault.Error(),
		}
	}
}

// repair sorts resources and drops their dangling references, as Pulumi does when its engine leaves such faults. It
// changes nothing unless the result passes the integrity check.
func repair(deployment *apitype.DeploymentV3) bool {
	// The repair ignores properties, so they are left out and no secret needs decrypting. SourcePosition carries each
	// resource's index, by which its properties are put back.
	var outline deploy.Snapshot
	for i, res := range deployment.Resources {
		res.Inputs, res.Outputs, res.ReplacementTrigger, res.SourcePosition = nil, nil, nil, strconv.Itoa(i)
		state, err := stack.DeserializeResource(cloneResource(res), config.NopDecrypter)
		if err != nil {
			return false
		}
		outline.Resources = append(outline.Resources, state)
	}
	if _, err := outline.Repair(); err != nil {
		return false
	}
	repaired := *deployment
	repaired.Resources = nil
	for _, state := range outline.Resources {
		res, _, err := stack.SerializeResource(context.Background(), state, config.NopEncrypter, false)
		if err != nil {
			return false
		}
		i, _ := strconv.Atoi(res.SourcePosition)
		full := deployment.Resources[i]
		res.Inputs, res.Outputs, res.ReplacementTrigger, res.SourcePosition = full.Inputs, full.Outputs, full.ReplacementTrigger, full.SourcePosition
		repaired.Resources = append(repaired.Resources, res)
	}
	if snapshot.VerifyIntegrity(&repaired) != nil {
		return false
	}
	*deployment = repaired
	return true
}

// cloneResource copies the parts of a resource that the engine and the replayer change in place.
func cloneResource(res apitype.ResourceV3) apitype.ResourceV3 {
	res.Dependencies, res.ReplaceWith, res.Aliases = slices.Clone(res.Dependencies), slices.Clone(res.ReplaceWith), slices.Clone(res.Aliases)
	if shared := res.PropertyDependencies; shared != nil {
		res.PropertyDependencies = make(map[resource.PropertyKey][]resource.URN, len(shared))
		for key, urns := range shared {
			res.PropertyDependencies[key] = slices.Clone(urns)
		}
	}
	return res
}

func cloneSnippet(snippet apitype.SnippetV1) apitype.SnippetV1 {
	snippet.References = maps.Clone(snippet.References)
	return snippet
}

func cloneOperation(operation apitype.OperationV2) apitype.OperationV2 {
	operation.Resource = cloneResource(operation.Resource)
	return operation
}

func cloneDeployment(shared *apitype.DeploymentV3) *apitype.DeploymentV3 {
	own := *shared
	own.Resources, own.PendingOperations = mapped(own.Resources, cloneResource), mapped(own.PendingOperations, cloneOperation)
	own.Snippets, own.Extensions = mapped(own.Snippets, cloneSnippet), maps.Clone(own.Extensions)
	return &own
}

func cloneEntry(entry apitype.JournalEntry) apitype.JournalEntry {
	if entry.State != nil {
		entry.State = new(cloneResource(*entry.State))
	}
	if entry.Operation != nil {
		entry.Operation = new(cloneOperation(*entry.Operation))
	}
	if entry.NewSnapshot != nil {
		entry.NewSnapshot = cloneDeployment(entry.NewSnapshot)
	}
	entry.States, entry.Snippets = mapped(entry.States, cloneResource), mapped(entry.Snippets, cloneSnippet)
	entry.BaseStatePatches = mapped(entry.BaseStatePatches, func(patch apitype.JournalBaseStatePatch) apitype.JournalBaseStatePatch {
		patch.State = cloneResource(patch.State)
		return patch
	})
	entry.NewStatePatches = mapped(entry.NewStatePatches, func(patch apitype.JournalNewStatePatch) apitype.JournalNewStatePatch {
		patch.State = cloneResource(patch.State)
		return patch
	})
	return entry
}

func mapped[T any](items []T, change func(T) T) []T {
	items = slices.Clone(items)
	for i := range items {
		items[i] = change(items[i])
	}
	return items
}
