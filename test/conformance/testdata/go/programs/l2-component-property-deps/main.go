package main

import (
	deps "example.com/pulumi-component-property-deps/sdk/go/componentpropertydeps"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		one, err := deps.NewCustom(ctx, "custom1", &deps.CustomArgs{Value: pulumi.String("hello")})
		if err != nil {
			return err
		}
		two, err := deps.NewCustom(ctx, "custom2", &deps.CustomArgs{Value: pulumi.String("world")})
		if err != nil {
			return err
		}
		list, byName := []deps.CustomInput{one, two}, map[string]deps.CustomInput{"one": one, "two": two}
		group, err := deps.NewComponent(ctx, "component1", &deps.ComponentArgs{
			Resource: one, ResourceList: []*deps.Custom{one, two}, ResourceMap: map[string]*deps.Custom{"one": one, "two": two},
		})
		if err != nil {
			return err
		}
		answer, err := group.Refs(ctx, &deps.ComponentRefsArgs{Resource: one, ResourceList: list, ResourceMap: byName})
		ctx.Export("propertyDepsFromCall", answer.Result())
		return err
	})
}
