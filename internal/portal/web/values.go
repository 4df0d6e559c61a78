package web

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// valueRow is an output, a parameter or a property, as a table shows it.
type valueRow struct {
	Key, Label, Value string
	Secret, Hidden    bool
	IsLink            bool
}

func outputRows(instance model.InstanceDetail, revealed map[string]any) (rows []valueRow) {
	for _, key := range slices.Sorted(maps.Keys(instance.Outputs)) {
		value, isRevealed := revealed[key]
		if !isRevealed {
			value = instance.Outputs[key]
		}
		row := valueRow{Key: key, Label: key, Value: formatValue(value), Secret: slices.Contains(instance.SecretOutputs, key)}
		row.Hidden, row.IsLink = row.Secret && !isRevealed, !row.Secret && isWebAddress(row.Value)
		rows = append(rows, row)
	}
	return rows
}

// difference is one value in two revisions. Empty text is an absent value.
type difference struct{ Label, Old, New string }

// valueOf formats a parameter for people: a list of text as lines, and a map as indented JSON.
func valueOf(revision model.Revision, key string) string {
	text := revision.Parameters[key]
	var items []string
	var document any
	switch {
	case !slices.Contains(revision.Lists, key):
		return text
	case json.Unmarshal([]byte(text), &items) == nil && len(items) > 0 && slices.Equal(itemsOf(strings.Join(items, "\n")), items):
		return strings.Join(items, "\n")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&document) != nil {
		return text
	}
	return formatValue(document)
}

// parameterRows lists the template's own parameters. It leaves out a target's settings for its providers.
func parameterRows(revision model.Revision, labels map[string]string, order []string) (rows []valueRow) {
	for _, key := range order {
		if producer := revision.Links[key]; producer != "" {
			value := lo.Ternary(slices.Contains(revision.Secrets, key), "A secret", valueOf(revision, key))
			rows = append(rows, valueRow{Key: key, Label: labels[key], Value: value + " from " + producer})
		} else if _, has := revision.Parameters[key]; has {
			rows = append(rows, valueRow{Key: key, Label: labels[key], Value: valueOf(revision, key), Hidden: slices.Contains(revision.Secrets, key)})
		}
	}
	return rows
}

// differences lists all that differs between two revisions, with the target's settings last.
func differences(before, after model.Revision, labels map[string]string, order []string) (found []difference) {
	if before.Version != after.Version {
		found = append(found, difference{"Version", before.Version, after.Version})
	}
	for _, key := range lo.Union(order, slices.Sorted(maps.Keys(lo.Assign(before.Parameters, after.Parameters)))) {
		if label := cmp.Or(labels[key], key); before.Links[key] != after.Links[key] {
			found = append(found, difference{label, cmp.Or(before.Links[key], valueOf(before, key)), cmp.Or(after.Links[key], valueOf(after, key))})
		} else if before.Parameters[key] != after.Parameters[key] {
			found = append(found, difference{label, valueOf(before, key), valueOf(after, key)})
		} else if before.SecretsSetIn[key] != after.SecretsSetIn[key] {
			found = append(found, difference{Label: label, New: "another secret"})
		}
	}
	return found
}

// propertyRows are a resource's inputs or outputs.
func propertyRows(properties map[string]any) (rows []valueRow) {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		rows = append(rows, valueRow{Key: key, Label: key, Value: formatValue(properties[key]), Hidden: properties[key] == run.SecretText})
	}
	return rows
}
