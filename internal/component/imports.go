package component

import (
	"context"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	references "github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
)

// importTransform gives resources the import option that ImportID names. As a transform of the whole stack,
// it also reaches those that a provider's own component registers, which pass through no proxy.
func (s Setup) importTransform(run plugin.RunInfo) handler {
	return func(_ context.Context, encoded []byte) (proto.Message, error) {
		var request pulumirpc.TransformRequest
		if err := proto.Unmarshal(encoded, &request); err != nil || !request.Custom || references.IsProviderType(tokens.Type(request.Type)) {
			return &pulumirpc.TransformResponse{}, err
		}
		inputs, err := plugin.UnmarshalProperties(request.Properties, keepAll)
		if err != nil {
			return nil, err
		}
		id := s.ImportID(newURN(run.Stack, run.Project, resource.URN(request.Parent), request.Type, request.Name), inputs)
		if id == "" {
			return &pulumirpc.TransformResponse{}, nil
		}
		request.Options.Import = string(id)
		return &pulumirpc.TransformResponse{Options: request.Options}, nil
	}
}
