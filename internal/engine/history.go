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

// What we add to each entry of Pulumi's history.
const (
	// keptEntry is a JSON list of those keys of the entry's config that later runs start from.
	keptEntry = "stackyard.kept"
	// savedEntry lists those of them that are in the stack file, which rules as long as it exists.
	savedEntry = "stackyard.saved"
	// keptKeyEntry names the secrets manager of the entry's config, which Pulumi's CLI may since have replaced.
	keptKeyEntry = "stackyard.secretsProvider"
	// revisionEntry is the revision that was last deployed.
	revisionEntry = "stackyard.revision"
)

// past is what a stack's history tells the next operation.
type past struct {
	// config is that of the last update, whichever tool made it. It is encrypted, and so is kept.
	config       config.Map
	environments []string
	kept         config.Map
	saved        map[config.Key]bool
	// keptKey is nil unless a kept value is a secret.
	keptKey  *apitype.SecretsProvidersV1
	revision string
}

// environmentEntry is an ESC import as Pulumi's history spells it.
type environmentEntry struct {
	ID string `json:"id"`
}

func (s *session) readPast(ctx context.Context) (past, error) {
	var p past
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
	isOurs := func(update backend.UpdateInfo) bool { return update.Environment[keptEntry] != "" }
	if !isOurs(*last) {
		// Without a tag there is no entry of ours, however long the history is.
		if s.stack.Tag(ownerTag) == "" {
			return p, nil
		}
		if last, err = s.stack.LastUpdate(ctx, isOurs); last == nil {
			return p, err
		}
	}
	var keys []string
	if err := json.Unmarshal([]byte(last.Environment[keptEntry]), &keys); err != nil {
		return p, fmt.Errorf("the history of %s has a damaged %s: %w", s.stack.Name, keptEntry, err)
	}
	// Without it, the stack's present key is the only one tried.
	_ = json.Unmarshal([]byte(last.Environment[keptKeyEntry]), &p.keptKey)
	p.revision, p.kept = last.Environment[revisionEntry], maps.Clone(last.Config)
	maps.DeleteFunc(p.kept, func(key config.Key, _ config.Value) bool { return !slices.Contains(keys, key.String()) })
	var saved []string
	// Without it, none was saved.
	_ = json.Unmarshal([]byte(last.Environment[savedEntry]), &saved)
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
	entries := map[string]string{backend.ExecutionKind: "cli", backend.ExecutionAgent: "stackyard", revisionEntry: d.result.Revision}
	if name := d.spec.Lock.Name; name != "" {
		entries[state.LockMetadataKey] = name
	}
	documents := map[string]any{keptEntry: kept, savedEntry: saved, backend.StackEnvironments: imports}
	for key := range cfg.kept {
		if cfg.values[key].Secure() {
			documents[keptKeyEntry] = apitype.SecretsProvidersV1{Type: d.manager.Type(), State: d.manager.State()}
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
