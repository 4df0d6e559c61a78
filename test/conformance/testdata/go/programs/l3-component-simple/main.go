package main

import (
	"example.com/pulumi-simple/sdk/go/v2/simple"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		first, err := simple.NewResource(ctx, "input", &simple.ResourceArgs{Value: pulumi.Bool(true)})
		if err != nil {
			return err
		}
		group := &pulumi.ResourceState{}
		if err := ctx.RegisterComponentResourceV2("components:index:MyComponent", "someComponent", pulumi.Map{"input": first.Value}, group); err != nil {
			return err
		}
		child, err := simple.NewResource(ctx, "someComponent-res", &simple.ResourceArgs{Value: first.Value}, pulumi.Parent(group))
		if err != nil {
			return err
		}
		ctx.Export("result", child.Value)
		return ctx.RegisterResourceOutputs(group, pulumi.Map{"output": child.Value})
	})
}
