package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// Limits on the number and the length of a step's diffs.
const (
	mostDiffs     = 200
	mostDiffRunes = 500
)

// change is one property that differs. A side that lacks it is nil.
type change struct {
	path     resource.PropertyPath
	old, new *property.Value
}

func (c change) describe() run.Diff {
	// Hide both sides if either is a secret, since the plain side may have the same value.
	hidden := (c.old != nil && c.old.IsSecret()) || (c.new != nil && c.new.IsSecret())
	before, after := diffText(c.old, hidden), diffText(c.new, hidden)
	differsAt := 0
	if before != nil && after != nil && *before != *after {
		differsAt = commonRunes(*before, *after)
	}
	return run.Diff{Path: secrecy.Mask(c.path.String()), Old: excerpt(before, differsAt), New: excerpt(after, differsAt)}
}

func commonRunes(a, b string) (count int) {
	first, second := []rune(a), []rune(b)
	for count < min(len(first), len(second)) && first[count] == second[count] {
		count++
	}
	return count
}

// excerpt cuts a long text so that it shows the rune at differsAt. Call it after masking, which would not recognise
// half a secret.
func excerpt(text *string, differsAt int) *string {
	const leadIn = 100
	if text == nil {
		return nil
	}
	runes, start := []rune(*text), ""
	if differsAt > mostDiffRunes-leadIn {
		runes, start = runes[differsAt-leadIn:], "…"
	}
	if len(runes) > mostDiffRunes {
		runes = append(runes[:mostDiffRunes], '…')
	}
	return new(start + string(runes))
}

func overlap(a, b resource.PropertyPath) bool { return a.Contains(b) || b.Contains(a) }

// diffsOf lists what a step changes, or what a refresh found changed.
func (d *describer) diffsOf(step engine.StepEventMetadata, action string) []run.Diff {
	refresh := d.operation == run.Refresh
	step.LockState()
	oldInputs, oldOutputs := propertiesOf(step.Old)
	newInputs, newOutputs := propertiesOf(step.New)
	step.UnlockState()

	changes := compare(nil, oldInputs, newInputs)
	named, replacing := namedPaths(step)
	if action == run.ActionImport {
		// An import reads every setting as an input. Those that the program leaves out stay as they are, unless the provider says otherwise.
		changes = slices.DeleteFunc(changes, func(c change) bool {
			return c.new == nil && !slices.ContainsFunc(named, func(path resource.PropertyPath) bool { return overlap(c.path, path) })
		})
	}
	if refresh {
		// A setting that the program leaves out shows only among the outputs.
		ofInputs := slices.Clone(changes)
		changes = append(changes, slices.DeleteFunc(compare(nil, oldOutputs, newOutputs), func(output change) bool {
			return slices.ContainsFunc(ofInputs, func(input change) bool { return overlap(input.path, output.path) })
		})...)
	} else {
		// The provider may name a property whose input is unchanged, since it also compares with the real resource, as
		// when an update undoes drift.
		for _, path := range named {
			if !slices.ContainsFunc(changes, func(c change) bool { return overlap(c.path, path) }) {
				after := cmp.Or(valueAt(newInputs, path), valueAt(newOutputs, path))
				// With no input, the value is the provider's to choose, and a preview may not have it.
				if after == nil && d.dryRun && !isDeleted(step, path) {
					after = new(property.New(property.Computed))
				}
				changes = append(changes, compare(path, valueAt(oldOutputs, path), after)...)
			}
		}
	}
	var diffs []run.Diff
	for _, c := range changes {
		overlaps := func(path resource.PropertyPath) bool { return overlap(path, c.path) }
		if slices.ContainsFunc(step.New.HideDiffs, overlaps) {
			continue
		}
		if c.new == nil && d.dryRun && d.unchecked.has(step.URN) {
			// The provider could not add its defaults, so the update may yet give this property a value.
			c.new = new(property.New(property.Computed))
		}
		diff := c.describe()
		diff.Replaces = action == run.ActionReplace && slices.ContainsFunc(replacing, overlaps)
		if len(diffs) < mostDiffs || diff.Replaces {
			diffs = append(diffs, diff)
		}
	}
	return diffs
}

// propertiesOf prefers the step's state to the event's copy, in which all secrets look alike.
func propertiesOf(side *engine.StepEventStateMetadata) (inputs, outputs *property.Value) {
	switch {
	case side == nil:
		return nil, nil
	case side.State == nil:
		return new(property.New(side.Inputs)), new(property.New(side.Outputs))
	}
	return new(property.New(resource.FromResourcePropertyMap(side.State.Inputs))),
		new(property.New(resource.FromResourcePropertyMap(side.State.Outputs)))
}

// namedPaths gives the properties that the provider calls changed, and those of them that force a replacement.
func namedPaths(step engine.StepEventMetadata) (changed, replacing []resource.PropertyPath) {
	for _, text := range slices.Sorted(maps.Keys(step.DetailedDiff)) {
		path, err := resource.ParsePropertyPath(text)
		if err != nil {
			path = resource.PropertyPath{text}
		}
		if changed = append(changed, path); step.DetailedDiff[text].Kind.IsReplace() {
			replacing = append(replacing, path)
		}
	}
	withKeys := func(paths []resource.PropertyPath, keys []resource.PropertyKey) []resource.PropertyPath {
		for _, key := range keys {
			if whole := (resource.PropertyPath{string(key)}); !slices.ContainsFunc(paths, whole.Contains) {
				paths = append(paths, whole)
			}
		}
		return paths
	}
	return withKeys(changed, slices.Concat(step.Diffs, step.Keys)), withKeys(replacing, step.Keys)
}

// isDeleted reports whether the provider says that a property is removed.
func isDeleted(step engine.StepEventMetadata, path resource.PropertyPath) bool {
	change, isNamed := step.DetailedDiff[path.String()]
	return isNamed && (change.Kind == plugin.DiffDelete || change.Kind == plugin.DiffDeleteReplace)
}

// valueAt returns the value at a path, or nil. It stops at a secret or an unknown, which stands for everything inside
// it.
func valueAt(value *property.Value, path resource.PropertyPath) *property.Value {
	for _, part := range path {
		if value == nil || value.IsSecret() || value.IsComputed() {
			break
		}
		key, isKey := part.(string)
		index, isIndex := part.(int)
		switch {
		case isKey && value.IsMap():
			inner, has := value.AsMap().GetOk(key)
			if value = &inner; !has {
				return nil
			}
		case isIndex && value.IsArray() && index >= 0 && index < value.AsArray().Len():
			value = new(value.AsArray().Get(index))
		default:
			return nil
		}
	}
	return value
}

// compare lists the differences between two values. It descends into maps and lists where both sides have the same
// kind.
func compare(path resource.PropertyPath, before, after *property.Value) []change {
	both := func(is func(property.Value) bool) bool {
		return (before == nil || (is(*before) && !before.IsSecret())) && (after == nil || (is(*after) && !after.IsSecret()))
	}
	var parts []any
	switch {
	case before == nil && after == nil, before != nil && after != nil && before.Equals(*after):
		return nil
	case both(property.Value.IsMap):
		keys := map[string]bool{}
		for _, side := range []*property.Value{before, after} {
			if side != nil {
				for key := range side.AsMap().All() {
					keys[key] = true
				}
			}
		}
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			parts = append(parts, key)
		}
	case both(property.Value.IsArray):
		for i := 0; valueAt(before, resource.PropertyPath{i}) != nil || valueAt(after, resource.PropertyPath{i}) != nil; i++ {
			parts = append(parts, i)
		}
	}
	if len(parts) == 0 && len(path) > 0 {
		return []change{{path, before, after}}
	}
	var changes []change
	for _, part := range parts {
		if key, _ := part.(string); !isInternalKey(key) {
			inner := resource.PropertyPath{part}
			changes = append(changes, compare(slices.Concat(path, inner), valueAt(before, inner), valueAt(after, inner))...)
		}
	}
	return changes
}

// isInternalKey reports whether a property is the engine's or a provider's own, or the mark that SDKs put on an exported resource in a preview.
func isInternalKey(key string) bool {
	return strings.HasPrefix(key, "__") || key == "@isPulumiResource"
}

func diffText(value *property.Value, hidden bool) *string {
	if value == nil {
		return nil
	} else if value.IsComputed() {
		return new(run.UnknownText)
	} else if hidden {
		return new(run.SecretText)
	}
	return new(textOf(shownValue(*value)))
}

// shownValue is plainValue with the known secrets hidden in text too, with files by their digests, and without internal keys.
func shownValue(value property.Value) any {
	const digestLength = 12
	file := func(kind, hash string) string {
		return "[" + strings.TrimSpace(kind+" "+hash[:min(len(hash), digestLength)]) + "]"
	}
	switch {
	case value.IsSecret():
		return run.SecretText
	case value.IsAsset():
		return file("asset", value.AsAsset().Hash)
	case value.IsArchive():
		return file("archive", value.AsArchive().Hash)
	case value.IsMap():
		shown := map[string]any{}
		for key, inner := range value.AsMap().All() {
			if !isInternalKey(key) {
				shown[secrecy.Mask(key)] = shownValue(inner)
			}
		}
		return shown
	case value.IsArray():
		shown := []any{}
		for _, inner := range value.AsArray().All() {
			shown = append(shown, shownValue(inner))
		}
		return shown
	}
	plain := plainValue(value, false)
	if text, isText := plain.(string); isText {
		return secrecy.Mask(text)
	}
	return plain
}
