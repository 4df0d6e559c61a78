// Package stackyard runs another Pulumi program, in any language, as a component of this one.
package stackyard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	// ExportNames is used by Output. It includes "*" if the program may have more exports than it reported, as in a preview.
	ExportNames pulumi.StringArrayOutput `pulumi:"exportNames"`
	// KnownOutputs is used by Output, because in a preview one unknown export makes all of Outputs unknown.
	KnownOutputs pulumi.MapOutput `pulumi:"knownOutputs"`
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

// Output is one of the program's exports. It fails if there is none of that name, and is secret only if that export is.
func (p *Program) Output(name string) pulumi.AnyOutput {
	value := p.KnownOutputs.ApplyT(func(known map[string]any) pulumi.AnyOutput {
		if export, has := known[name]; has {
			return pulumi.Any(export)
		}
		return p.Outputs.ApplyT(func(outputs map[string]any) any { return outputs[name] }).(pulumi.AnyOutput)
	})
	return pulumi.All(p.ExportNames, p.SecretOutputs).ApplyT(func(both []any) (pulumi.AnyOutput, error) {
		names, secrets := both[0].([]string), both[1].([]string)
		if !slices.Contains(names, name) && !slices.Contains(names, "*") {
			return pulumi.AnyOutput{}, fmt.Errorf("the sub-program has no export %s. It has: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
		}
		if slices.Contains(secrets, name) {
			return value.(pulumi.AnyOutput), nil
		}
		return pulumi.Unsecret(value).(pulumi.AnyOutput), nil
	}).(pulumi.AnyOutput)
}
