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

// runTwins previews a sub-program whose config is not all known.
func (sub *subProgram) runTwins(ctx context.Context, run plugin.RunInfo) error {
	return twins{
		declared: sub.chain.program().Program, last: sub.lastConfig(), engineAddress: sub.server.address,
		open: func(engineAddress string, sink diag.Sink) (plugin.LanguageRuntime, error) {
			return sub.manager.openRuntime(ctx, sub.chain.program().Program.Runtime(), sub.process.plugins, engineAddress, sink)
		},
	}.run(ctx, run)
}

// HasUnknownConfig reports whether a resource is in a sub-program that is being previewed through unknown config.
func (r *Resolver) HasUnknownConfig(urn resource.URN) bool {
	sub := r.running(ScopeOf(urn))
	return sub != nil && !sub.config.isKnown()
}

// lastConfig is the config that the sub-program was last deployed with, or nil if its prior state was not read.
func (sub *subProgram) lastConfig() program.Config {
	last := subProgramConfig{values: program.Config{}, given: map[config.Key]bool{}}
	if len(sub.prior) == 0 || sub.config.isKnown() {
		return nil
	}
	stored, err := stack.DeserializeProperties(sub.prior[0].Inputs, config.NopDecrypter)
	if err != nil {
		return nil
	}
	inputs, err := plugin.MarshalProperties(stored, keepAll)
	if err != nil || last.readGiven(inputs.Fields["config"], sub.chain.program().Program.Name()) != nil {
		return nil
	}
	secrecy.OfConfig(last.secrets...).Hide()
	for key, value := range last.values {
		// An update that skipped the resource which a value comes from has stored the value as unknown.
		if isUnknown(value.Text) {
			delete(last.values, key)
		}
	}
	return last.values
}

// keepUnchanged handles a program that cannot run, for the reason given. It registers the program's remaining resources
// again as they are stored, or the engine would delete them.
func (sub *subProgram) keepUnchanged(ctx context.Context, why error) error {
	switch {
	case sub.request.DryRun:
		text := fmt.Sprintf("This program could not be previewed: %v.", why)
		if !sub.canReadPrior {
			text += " This engine or backend has no state migrations, so its resources may show as deleted."
		}
		sub.warn(text)
		if sub.manager.Unpreviewed != nil {
			defer func() { sub.manager.Unpreviewed(sub.scope, why.Error()) }()
		}
	case sub.canReadPrior:
		sub.warn("The source or config of this program is not known yet, so it did not run, and its resources stay as they are.")
	default:
		return errors.New("its source or config is not known, and this engine or backend has no state migrations " +
			"by which to keep its resources: deploy what it depends on first")
	}
	if sub.scope == "" {
		if err := sub.registerScope(ctx, &pulumirpc.RegisterResourceRequest{}); err != nil {
			return err
		}
	}
	sub.callbacks.dropStackTransforms()
	return sub.reregister(ctx)
}
