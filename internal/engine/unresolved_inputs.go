package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// unresolvedTexts start the text that the Node.js and Python SDKs give when a program turns an Output into a string.
var unresolvedTexts = []string{
	"Calling [toString] on an [Output<T>] is not supported",
	"Calling [toJSON] on an [Output<T>] is not supported",
	"Calling __str__ on an Output[T] is not supported",
}

// resolvedInputsProvider refuses an input that holds one of unresolvedTexts, or that is still unknown in an update.
type resolvedInputsProvider struct{ plugin.Provider }

func (p resolvedInputsProvider) Check(ctx context.Context, request plugin.CheckRequest) (plugin.CheckResponse, error) {
	reason := unresolvedInput(request.OldInputs, request.NewInputs)
	for name, value := range request.NewInputs.AllStable() {
		// The provider would be given no value at all, and so clear the one that the resource has.
		if !request.AllowUnknowns && value.HasComputed() {
			reason = "the property " + name + " has no value, since it comes from a resource that was left out: include that one, or leave this one out too"
		}
	}
	if reason != "" {
		return plugin.CheckResponse{Properties: request.NewInputs, Failures: []plugin.CheckFailure{{Reason: reason}}}, nil
	}
	return p.Provider.Check(ctx, request)
}

func (p resolvedInputsProvider) CheckConfig(ctx context.Context, request plugin.CheckConfigRequest) (plugin.CheckConfigResponse, error) {
	if reason := unresolvedInput(request.Olds, request.News); reason != "" {
		return plugin.CheckConfigResponse{Failures: []plugin.CheckConfigFailure{{Reason: reason}}}, nil
	}
	// A default provider's settings are the stack's config as text, so an unknown value arrives as a marker. Make it a
	// real unknown.
	for name, value := range request.News.AllStable() {
		if value.IsString() && value.AsString() == program.Unknown {
			request.News = request.News.Set(name, property.WithGoValue(value, property.Computed))
		}
	}
	return p.Provider.CheckConfig(ctx, request)
}

// unresolvedInput gives the reason for a refusal, or "". It allows a value that is already deployed, so that the rest
// of such a stack can still be updated.
func unresolvedInput(olds, news property.Map) string {
	for name, value := range news.AllStable() {
		if isUnresolved(value) && !isSameValue(olds.Get(name), value) {
			return "the property " + name + " holds an Output that was turned into text, and not its value: " +
				"use apply, or else pulumi.interpolate in Node.js or Output.format in Python"
		}
	}
	return ""
}

func isUnresolvedText(text string) bool {
	return slices.ContainsFunc(unresolvedTexts, func(message string) bool { return strings.Contains(text, message) })
}

func isUnresolved(value property.Value) bool {
	switch {
	case value.IsString():
		return isUnresolvedText(value.AsString())
	case value.IsAsset():
		return isUnresolvedText(value.AsAsset().Text)
	case value.IsArray():
		return slices.ContainsFunc(value.AsArray().AsSlice(), isUnresolved)
	case value.IsMap():
		for key, inner := range value.AsMap().All() {
			if isUnresolvedText(key) || isUnresolved(inner) {
				return true
			}
		}
	}
	return false
}
