package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

func resourcesPage(manifests []byte) (page []byte, err error) {
	page = append(page, "# Resource reference\n\nEvery field of the CRDs, as `kubectl explain` gives them. "+
		"[The Stack reference](stack.md) explains how they\nwork together. `[]` is an item of a list, and `*` a value of a map.\n"...)
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		var definition apiextensionsv1.CustomResourceDefinition
		if err := documents.Decode(&definition); errors.Is(err, io.EOF) {
			return page, nil
		} else if err != nil {
			return nil, err
		}
		for _, version := range definition.Spec.Versions {
			if version.Storage {
				page = appendResource(page, definition.Spec, version)
			}
		}
	}
}

func appendResource(page []byte, definition apiextensionsv1.CustomResourceDefinitionSpec, version apiextensionsv1.CustomResourceDefinitionVersion) []byte {
	root := version.Schema.OpenAPIV3Schema
	page = fmt.Appendf(page, "\n## %s\n\n`%s/%s`. %s\n", definition.Names.Kind, definition.Group, version.Name, cell(root.Description))
	for _, name := range []string{"spec", "program", "status"} {
		if part, ok := root.Properties[name]; ok {
			rows := &table{firstWith: map[string]string{}}
			rows.add(name, part, false)
			page = fmt.Appendf(page, "\n### %s: `%s`\n\n| Field | Type | Meaning |\n|---|---|---|\n%s", definition.Names.Kind, name, rows.text)
		}
	}
	return page
}

type table struct {
	text []byte
	// firstWith maps each set of members to the first field that has it, so that the members are listed once.
	firstWith map[string]string
}

func (t *table) add(path string, field schema, required bool) {
	inner, innerPath, kind := field, path, field.Type
	switch {
	case field.Items != nil:
		inner, innerPath = *field.Items.Schema, path+"[]"
		kind = "list of " + inner.Type
	case field.AdditionalProperties != nil:
		inner, innerPath = *field.AdditionalProperties.Schema, path+".*"
		kind = "map of " + inner.Type
	}
	if strings.HasSuffix(kind, " of ") {
		kind += "any"
	}
	if required {
		kind += ", required"
	}
	meaning := cell(field.Description)
	if len(field.Enum) > 0 {
		var choices []string
		for _, choice := range field.Enum {
			choices = append(choices, "`"+strings.Trim(string(choice.Raw), `"`)+"`")
		}
		meaning += " One of " + strings.Join(choices, ", ") + "."
	}
	members := (&schema{Properties: inner.Properties, Required: inner.Required}).String()
	first, seen := t.firstWith[members]
	if seen {
		meaning += " It has the fields of `" + first + "`."
	}
	t.text = fmt.Appendf(t.text, "| `%s` | %s | %s |\n", path, kind, strings.TrimSpace(meaning))
	if seen || len(inner.Properties) == 0 {
		return
	}
	if len(inner.Properties) > 2 {
		t.firstWith[members] = innerPath
	}
	// Kubernetes documents its own conditions.
	if innerPath == "status.conditions[]" {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(inner.Properties)) {
		t.add(innerPath+"."+name, inner.Properties[name], slices.Contains(inner.Required, name))
	}
}
