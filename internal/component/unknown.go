package component

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// runTwins is the run, in a preview, of a program whose config is not all known.
func (in *instance) runTwins(ctx context.Context, run plugin.RunInfo) error {
	return twins{
		declared: in.line.program().Program, last: in.lastConfig(), engineAddress: in.server.address,
		open: func(engineAddress string, sink diag.Sink) (plugin.LanguageRuntime, error) {
			return in.runner.openRuntime(ctx, in.line.program().Program.Runtime(), in.process.plugins, engineAddress, sink)
		},
	}.run(ctx, run)
}

// HasUnknownConfig reports whether a resource is in a sub-program that is being previewed through unknown config.
func (r *Resolver) HasUnknownConfig(urn resource.URN) bool {
	in := r.running(ScopeOf(urn))
	return in != nil && !in.config.isKnown()
}

// lastConfig is what the instance was last given, if the engine has told.
func (in *instance) lastConfig() program.Config {
	last := instanceConfig{values: program.Config{}, given: map[config.Key]bool{}}
	if len(in.earlier) == 0 || in.config.isKnown() {
		return nil
	}
	stored, err := stack.DeserializeProperties(in.earlier[0].Inputs, config.NopDecrypter)
	if err != nil {
		return nil
	}
	inputs, err := plugin.MarshalProperties(stored, keepAll)
	if err != nil || last.readGiven(inputs.Fields["config"], in.line.program().Program.Name()) != nil {
		return nil
	}
	secrecy.OfConfig(last.secrets...).Hide()
	for key, value := range last.values {
		// An update that left out what a value comes from has stored it as unknown.
		if isUnknown(value.Text) {
			delete(last.values, key)
		}
	}
	return last.values
}

// keepAsItIs serves a program that cannot run, for the reason given. It registers the resources that the program
// has not, as they are, or the engine would take them for deleted.
func (in *instance) keepAsItIs(ctx context.Context, why error) error {
	switch {
	case in.request.DryRun:
		text := fmt.Sprintf("This program could not be previewed: %v.", why)
		if !in.canRecall {
			text += " This engine or backend has no state migrations, so its resources may show as deleted."
		}
		in.warn(text)
		if in.runner.Unpreviewed != nil {
			defer func() { in.runner.Unpreviewed(in.scope, why.Error()) }()
		}
	case in.canRecall:
		in.warn("The source or config of this program is not known yet, so it did not run, and its resources stay as they are.")
	default:
		return errors.New("its source or config is not known, and this engine or backend has no state migrations " +
			"by which to keep its resources: deploy what it depends on first")
	}
	if in.scope == "" {
		if err := in.registerScope(ctx, &pulumirpc.RegisterResourceRequest{}); err != nil {
			return err
		}
	}
	in.callbacks.dropStackTransforms()
	return in.replay(ctx)
}
