package component

import (
	"context"
	"fmt"
	"sync"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/codegen"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// maxResultDepth bounds a placeholder result, since a schema's types may refer to themselves.
const maxResultDepth = 5

// invokeResults answers a function whose arguments are unknown with placeholders. The protocol's own "unknown" does not
// work here: SDKs give it to a plain call as a result with no properties.
type invokeResults struct {
	loader string
	// packages maps a package reference to its *pulumirpc.RegisterPackageRequest.
	packages sync.Map
	schemas  memo[schema.PackageReference]
}

func (r *invokeResults) placeholderResponses(ctx context.Context, invoke *pulumirpc.ResourceInvokeRequest) (responses [2]proto.Message, err error) {
	pkg, err := r.schemas.get(packageOf(invoke.Tok)+invoke.Version, func() (schema.PackageReference, error) { return r.load(ctx, invoke) })
	var function *schema.Function
	if err == nil {
		function, _, err = pkg.Functions().Get(invoke.Tok)
	}
	if err != nil || function == nil {
		return responses, fmt.Errorf("it passes that to %s, and no schema tells what that returns", invoke.Tok)
	}
	returned := function.ReturnType
	if _, isObject := returned.(*schema.ObjectType); !isObject && returned != nil {
		// SDKs take a lone value from the result's one property, whatever its name.
		returned = &schema.ObjectType{Properties: []*schema.Property{{Name: "result", Type: returned}}}
	}
	for twin, result := range placeholderOfSchema(returned, maxResultDepth) {
		fields, _ := result.(map[string]any)
		values, err := structpb.NewStruct(fields)
		if err != nil {
			return responses, err
		}
		responses[twin] = &pulumirpc.ResourceInvokeResponse{Return: values}
	}
	return responses, nil
}

func (r *invokeResults) load(ctx context.Context, invoke *pulumirpc.ResourceInvokeRequest) (schema.PackageReference, error) {
	wanted, version := &schema.PackageDescriptor{Name: packageOf(invoke.Tok), DownloadURL: invoke.PluginDownloadURL}, invoke.Version
	if stored, ok := r.packages.Load(invoke.PackageRef); ok {
		registered := stored.(*pulumirpc.RegisterPackageRequest)
		wanted.Name, wanted.DownloadURL, version = registered.Name, registered.DownloadUrl, registered.Version
		if parameter := registered.Parameterization; parameter != nil {
			parsed, _ := semver.ParseTolerant(parameter.Version)
			wanted.Parameterization = &schema.ParameterizationDescriptor{Name: parameter.Name, Version: parsed, Value: parameter.Value}
		}
	}
	if parsed, err := semver.ParseTolerant(version); err == nil {
		wanted.Version = &parsed
	}
	loader, err := schema.NewLoaderClient(r.loader)
	if err != nil {
		return nil, err
	}
	defer func() { _ = loader.Close() }()
	return loader.LoadPackageReferenceV2(ctx, wanted)
}

func placeholderOfSchema(kind schema.Type, depth int) placeholder {
	name := program.TypeString
	switch kind := codegen.UnwrapType(kind).(type) {
	case *schema.ArrayType:
		return listOf(placeholderOfSchema(kind.ElementType, depth))
	case *schema.MapType:
		item := placeholderOfSchema(kind.ElementType, depth)
		return placeholder{map[string]any{markers[0]: item[0]}, map[string]any{markers[1]: item[1]}}
	case *schema.EnumType:
		return placeholder{kind.Elements[0].Value, kind.Elements[len(kind.Elements)-1].Value}
	case *schema.ObjectType:
		first, second := map[string]any{}, map[string]any{}
		for _, property := range kind.Properties {
			if depth > 0 {
				inner := placeholderOfSchema(property.Type, depth-1)
				first[property.Name], second[property.Name] = inner[0], inner[1]
			}
		}
		return placeholder{first, second}
	default:
		switch kind {
		case schema.IntType, schema.NumberType:
			name = program.TypeNumber
		case schema.BoolType:
			name = program.TypeBoolean
		}
	}
	made, _ := placeholderOfType(name, "")
	return made
}
