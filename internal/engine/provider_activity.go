package engine

import (
	"cmp"
	"context"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"

	"github.com/stackyard-dev/stackyard/internal/activity"
)

// reportingProvider reports a provider's slow calls. It leaves out creates, updates and deletes, which show as steps.
type reportingProvider struct {
	plugin.Provider
	name string
}

func (p reportingProvider) Parameterize(ctx context.Context, request plugin.ParameterizeRequest) (plugin.ParameterizeResponse, error) {
	defer activity.Begin("Starting the provider %s", p.name)()
	return p.Provider.Parameterize(ctx, request)
}

func (p reportingProvider) GetSchema(ctx context.Context, request plugin.GetSchemaRequest) (plugin.GetSchemaResponse, error) {
	defer activity.Begin("Loading the schema of %s", cmp.Or(request.SubpackageName, p.name))()
	return p.Provider.GetSchema(ctx, request)
}

func (p reportingProvider) CheckConfig(ctx context.Context, request plugin.CheckConfigRequest) (plugin.CheckConfigResponse, error) {
	defer activity.Begin("Checking the settings of the provider %s", p.name)()
	return p.Provider.CheckConfig(ctx, request)
}

func (p reportingProvider) Check(ctx context.Context, request plugin.CheckRequest) (plugin.CheckResponse, error) {
	defer activity.Begin("Checking %s with its provider", request.Name)()
	return p.Provider.Check(ctx, request)
}

func (p reportingProvider) Diff(ctx context.Context, request plugin.DiffRequest) (plugin.DiffResult, error) {
	defer activity.Begin("Comparing %s with its state", request.Name)()
	return p.Provider.Diff(ctx, request)
}

func (p reportingProvider) Read(ctx context.Context, request plugin.ReadRequest) (plugin.ReadResponse, error) {
	defer activity.Begin("Reading %s", request.Name)()
	return p.Provider.Read(ctx, request)
}

func (p reportingProvider) Invoke(ctx context.Context, request plugin.InvokeRequest) (plugin.InvokeResponse, error) {
	defer activity.Begin("Calling %s", request.Tok)()
	return p.Provider.Invoke(ctx, request)
}
