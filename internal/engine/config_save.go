package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/samber/lo"
	"golang.org/x/sys/unix"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// stackFileEdit is what a run writes into the user's own stack file, so that Pulumi's CLI deploys the same.
type stackFileEdit struct {
	file  stackFile
	set   values
	unset []config.Key
}

// ownsStackFile reports whether the folder's stack file is the user's, and belongs to this stack alone. If the project
// was renamed for this run, the file also serves the stack of the original project.
func (s *session) ownsStackFile() bool {
	return s.inOwnFolder() && !s.spec.Isolation.NoSourceSettings && !s.checkout.Program.IsRenamed()
}

func (s *session) writesStackFile() bool {
	if !s.ownsStackFile() || s.stack.HasRemoteSettings() {
		return false
	}
	path, exists := s.checkout.Program.StackFilePath(s.stack.Name.Stack)
	return unix.Access(s.checkout.Dir, unix.W_OK) == nil && (!exists || unix.Access(path, unix.W_OK) == nil)
}

// takeSaved lets the stack file decide the values that earlier runs saved there, since anyone may have edited them. If
// there is no such file, as in another checkout, they count as kept. It returns the file's values.
func (s *session) takeSaved(ctx context.Context, cfg *stackConfig, before *stackHistory, file stackFile, manager secrets.Manager) (program.Config, error) {
	opened := cfg.values
	if !s.runsProgram() {
		// A refresh or a destroy carries the kept values on as they are, and opens the file only to write it.
		maps.Copy(cfg.saved, before.saved)
		if len(s.spec.Config)+len(s.spec.Unset)+len(s.spec.ConfigFile) == 0 || !s.writesStackFile() {
			return nil, nil
		}
		var err error
		if opened, err = s.openValues(ctx, file, manager); err != nil {
			return nil, err
		}
	}
	inFile, err := opened.plain()
	if err != nil || file.settings == nil {
		return inFile, err
	}
	for key, isSaved := range before.saved {
		_, has := inFile.At(key)
		if isSaved && has && s.unsets(key) {
			if !s.writesStackFile() {
				return nil, fmt.Errorf("%s is in %s, which cannot be written from here: remove it there", key, file.name)
			}
			cfg.edit.unset = append(cfg.edit.unset, key)
			if err := config.Map(cfg.values).Remove(key, isPathIn(inFile, key)); err != nil {
				return nil, err
			}
		}
		// A fetched copy of the file may predate the saved value, so it decides only if it has the key.
		if isSaved && s.runsProgram() && (has || s.writesStackFile()) {
			delete(before.kept, key)
			if has && !s.unsets(key) {
				cfg.kept[key], cfg.saved[key] = true, true
			}
		}
	}
	return inFile, nil
}

func isPathIn(values program.Config, key config.Key) bool {
	_, isWholeKey := values[key]
	return !isWholeKey
}

// planSave finds the kept values that the stack file lacks. A value that only the history had counts as saved only once
// a later run finds it in the file, since this copy of the file may be thrown away.
func (s *session) planSave(cfg *stackConfig, file stackFile, inFile program.Config, inherited values) error {
	plain, err := cfg.values.plain()
	if err != nil {
		return err
	}
	cfg.edit.file, cfg.edit.set = file, values{}
	writes := s.writesStackFile()
	for key := range cfg.kept {
		value, _ := plain.At(key)
		_, isInherited := inherited[key]
		if _, isWholeKey := cfg.values[key]; !isWholeKey {
			// Give a path its own entry, by which the history keeps its value.
			cfg.values.set(key, value)
		}
		if !writes || (isInherited && !s.runsProgram()) {
			continue
		}
		if stored, has := inFile.At(key); has && !slices.Contains(cfg.edit.unset, key) && program.SameValue(stored, value) && (stored.Secret || !value.Secret) {
			cfg.saved[key] = true
			continue
		}
		cfg.saved[key] = !isInherited
		// A path cannot be set inside an object that is encrypted as a whole, so write the whole object.
		outer, _ := program.Enclosing(key)
		if _, isInside := (program.Config{outer: plain[outer]}).At(key); isInside && (cfg.kept[outer] || file.encryptsWhole(outer)) {
			key = outer
		}
		cfg.edit.set[key] = cfg.values[key]
	}
	return nil
}

// saveConfig writes the planned edit to the stack file.
func (d *deployment) saveConfig(ctx context.Context) error {
	edit := d.config.edit
	if len(edit.set)+len(edit.unset) == 0 {
		return nil
	}
	change := program.StackFileChange{Unset: edit.unset}
	var keys secrets.Manager
	var err error
	if edit.file.settings != nil && edit.file.settings.Config.HasSecureValue() {
		// All of a file's secrets must be under one key, so keep using the file's.
		if keys, err = d.openFileManager(ctx, edit.file); err != nil {
			return err
		}
	}
	if keys == nil {
		keys = d.manager
		if config.Map(edit.set).HasSecureValue() || !edit.file.namesKey() {
			if change.Key, err = state.Settings(keys); err != nil {
				return err
			}
		}
	}
	if change.Set, err = edit.set.encrypt(keys.Encrypter()); err != nil {
		return fmt.Errorf("encrypting the config: %w", err)
	}
	path, err := d.checkout.Program.ChangeStackFile(d.stack.Name.Stack, change)
	if err != nil {
		return fmt.Errorf("saving the config: %w", err)
	}
	names := func(keys []config.Key) string {
		return strings.Join(lo.Map(keys, func(key config.Key, _ int) string { return key.String() }), ", ")
	}
	if len(edit.unset) > 0 {
		d.notef("Removed %s from %s", names(edit.unset), path)
	}
	if len(edit.set) > 0 {
		d.notef("Saved %s in %s", names(sortedKeys(edit.set)), path)
	}
	return nil
}
