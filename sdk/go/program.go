// Package stackyard runs another Pulumi program, in any language, as a component of this one.
package stackyard

import (
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Program is an unedited Pulumi program whose resources are part of this stack.
type Program struct {
	pulumi.ResourceState

	// Outputs are the program's exports.
	Outputs pulumi.MapOutput `pulumi:"outputs"`
	// Revision is the commit or the content digest that the source resolved to.
	Revision pulumi.StringOutput `pulumi:"revision"`
	// SecretOutputs names the exports that are secret. Outputs is secret if any is.
	SecretOutputs pulumi.StringArrayOutput `pulumi:"secretOutputs"`
}

// ProgramArgs says which program to run, and how.
type ProgramArgs struct {
	// Source is a folder, a git repository, an archive or an OCI artifact.
	// A relative path starts from the calling program.
	Source pulumi.StringInput
	// Config is all the config that the program sees.
	Config pulumi.MapInput
}

// NewProgram registers a sub-program.
func NewProgram(ctx *pulumi.Context, name string, args *ProgramArgs, opts ...pulumi.ResourceOption) (*Program, error) {
	if args == nil || args.Source == nil {
		return nil, errors.New("a Program needs a Source")
	}
	inputs := pulumi.Map{"source": args.Source}
	if args.Config != nil {
		inputs["config"] = args.Config
	}
	var program Program
	if err := ctx.RegisterRemoteComponentResource("stackyard:index:Program", name, inputs, &program, opts...); err != nil {
		return nil, err
	}
	return &program, nil
}

// Output is one of the program's exports, or nil if it has none of that name. It is secret only if that export is.
func (p *Program) Output(name string) pulumi.AnyOutput {
	value := p.Outputs.ApplyT(func(outputs map[string]any) any { return outputs[name] })
	return p.SecretOutputs.ApplyT(func(secrets []string) pulumi.AnyOutput {
		if slices.Contains(secrets, name) {
			return value.(pulumi.AnyOutput)
		}
		return pulumi.Unsecret(value).(pulumi.AnyOutput)
	}).(pulumi.AnyOutput)
}
