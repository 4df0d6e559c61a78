package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/state"
)

// The keys that we add to the metadata of each entry of Pulumi's history.
const (
	// keptMetadata is a JSON list of the config keys whose values later runs start from.
	keptMetadata = "stackyard.kept"
	// savedMetadata lists the kept keys that are in the stack file. While that file exists, its values take precedence.
	savedMetadata = "stackyard.saved"
	// managerMetadata names the secrets manager of the entry's config, since Pulumi's CLI may replace the stack's
	// later.
	managerMetadata = "stackyard.secretsProvider"
	// revisionMetadata is the revision that was last deployed.
	revisionMetadata = "stackyard.revision"
)

// stackHistory is what a stack's history tells the next operation.
type stackHistory struct {
	// config is the config of the last update, whichever tool made it. Both config and kept are still encrypted.
	config       config.Map
	environments []string
	kept         config.Map
	saved        map[config.Key]bool
	// keptKey is the secrets manager of kept. It is nil unless a kept value is a secret.
	keptKey  *apitype.SecretsProvidersV1
	revision string
}

// environmentEntry is an ESC import as Pulumi's history spells it.
type environmentEntry struct {
	ID string `json:"id"`
}

func (s *session) readHistory(ctx context.Context) (stackHistory, error) {
	var p stackHistory
	// On Pulumi Cloud a repair is an import, whose entry has no config.
	last, err := s.stack.LastUpdate(ctx, func(update backend.UpdateInfo) bool { return update.Kind != apitype.StackImportUpdate })
	if last == nil {
		return p, err
	}
	p.config = last.Config
	var imports []environmentEntry
	if json.Unmarshal([]byte(last.Environment[backend.StackEnvironments]), &imports) == nil {
		for _, entry := range imports {
			p.environments = append(p.environments, entry.ID)
		}
	}
	isOurs := func(update backend.UpdateInfo) bool { return update.Environment[keptMetadata] != "" }
	if !isOurs(*last) {
		// A stack without our tag has no entry of ours, so do not search its whole history.
		if s.stack.Tag(ownerTag) == "" {
			return p, nil
		}
		if last, err = s.stack.LastUpdate(ctx, isOurs); last == nil {
			return p, err
		}
	}
	var keys []string
	if err := json.Unmarshal([]byte(last.Environment[keptMetadata]), &keys); err != nil {
		return p, fmt.Errorf("the history of %s has a damaged %s: %w", s.stack.Name, keptMetadata, err)
	}
	// If this is missing, only the stack's present key is tried.
	_ = json.Unmarshal([]byte(last.Environment[managerMetadata]), &p.keptKey)
	p.revision, p.kept = last.Environment[revisionMetadata], maps.Clone(last.Config)
	maps.DeleteFunc(p.kept, func(key config.Key, _ config.Value) bool { return !slices.Contains(keys, key.String()) })
	var saved []string
	// If this is missing, no value was saved to the stack file.
	_ = json.Unmarshal([]byte(last.Environment[savedMetadata]), &saved)
	p.saved = lo.MapValues(p.kept, func(_ config.Value, key config.Key) bool { return slices.Contains(saved, key.String()) })
	return p, nil
}

func (d *deployment) metadata(cfg stackConfig) (*backend.UpdateMetadata, error) {
	kept, saved, imports := []string{}, []string{}, []environmentEntry{}
	for _, key := range sortedKeys(cfg.kept) {
		if kept = append(kept, key.String()); cfg.saved[key] {
			saved = append(saved, key.String())
		}
	}
	for _, name := range cfg.environments {
		// Pulumi lists an inline definition under this name, which cannot be imported again.
		if name != "yaml" {
			imports = append(imports, environmentEntry{ID: name})
		}
	}
	entries := map[string]string{backend.ExecutionKind: "cli", backend.ExecutionAgent: "stackyard", revisionMetadata: d.result.Revision}
	if name := d.spec.Lock.Name; name != "" {
		entries[state.LockMetadataKey] = name
	}
	documents := map[string]any{keptMetadata: kept, savedMetadata: saved, backend.StackEnvironments: imports}
	for key := range cfg.kept {
		if cfg.values[key].Secure() {
			documents[managerMetadata] = apitype.SecretsProvidersV1{Type: d.manager.Type(), State: d.manager.State()}
		}
	}
	for name, document := range documents {
		encoded, err := json.Marshal(document)
		if err != nil {
			return nil, err
		}
		entries[name] = string(encoded)
	}
	return &backend.UpdateMetadata{Message: d.spec.Options.Message, Environment: entries}, nil
}
