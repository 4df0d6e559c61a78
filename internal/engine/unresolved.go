package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// unresolvedTexts start what the SDKs for Node.js and Python give when a program turns an Output into text.
var unresolvedTexts = []string{
	"Calling [toString] on an [Output<T>] is not supported",
	"Calling [toJSON] on an [Output<T>] is not supported",
	"Calling __str__ on an Output[T] is not supported",
}

// resolvedProvider refuses an input that holds such a text in place of a value.
type resolvedProvider struct{ plugin.Provider }

// Check lets pass what is already deployed, so that the rest of such a stack can still be updated.
func (p resolvedProvider) Check(ctx context.Context, request plugin.CheckRequest) (plugin.CheckResponse, error) {
	for name, value := range request.NewInputs.AllStable() {
		if isUnresolved(value) && !isSameValue(request.OldInputs.Get(name), value) {
			return plugin.CheckResponse{Properties: request.NewInputs, Failures: []plugin.CheckFailure{{
				Reason: "the property " + name + " holds an Output that was turned into text, and not its value: " +
					"use apply, or else pulumi.interpolate in Node.js or Output.format in Python",
			}}}, nil
		}
	}
	return p.Provider.Check(ctx, request)
}

func isUnresolved(value property.Value) bool {
	switch {
	case value.IsString():
		return slices.ContainsFunc(unresolvedTexts, func(text string) bool { return strings.Contains(value.AsString(), text) })
	case value.IsArray():
		return slices.ContainsFunc(value.AsArray().AsSlice(), isUnresolved)
	case value.IsMap():
		for _, inner := range value.AsMap().All() {
			if isUnresolved(inner) {
				return true
			}
		}
	}
	return false
}
