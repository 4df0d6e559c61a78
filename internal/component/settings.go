package component

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/autonaming"
	naming "github.com/pulumi/pulumi/pkg/v3/resource/autonaming"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
)

// The engine reads its own settings from the root's config alone, so a sub-program's are applied here.

var (
	autonamingKey       = config.MustMakeKey("pulumi", "autonaming")
	disabledDefaultsKey = config.MustMakeKey("pulumi", "disable-default-providers")
)

func (in *instance) readAutonaming() (err error) {
	if value, has := in.config.values[autonamingKey]; !has || isUnknown(value.Text) {
		return nil
	}
	if !in.runner.Embedded {
		return errors.New("it sets pulumi:autonaming, which Pulumi's own CLI would ignore: deploy this stack with `stackyard up`")
	}
	values := config.Map{}
	for key, value := range in.config.values {
		// A pattern may name config, and a name is never encrypted.
		if value.Object && !value.Secret {
			values[key] = config.NewObjectValue(value.Text)
		} else if !value.Secret {
			values[key] = config.NewValue(value.Text)
		}
	}
	in.namer, err = autonaming.ParseAutonamingConfig(autonaming.StackContext{
		Organization: in.request.Organization, Project: in.line.program().Program.Name(), Stack: in.request.Stack,
	}, values, config.NopDecrypter)
	return err
}

// Autonamer names a resource as the innermost program around it says. The root's namer may be nil.
func (r *Resolver) Autonamer(root naming.Autonamer) naming.Autonamer { return scopedNamer{r, root} }

type scopedNamer struct {
	resolver *Resolver
	root     naming.Autonamer
}

func (n scopedNamer) AutonamingForResource(urn resource.URN, seed []byte) (*plugin.AutonamingOptions, bool) {
	namer := n.root
	for _, scope := range ScopeOf(urn).Chain() {
		if in := n.resolver.running(scope); in != nil && in.namer != nil {
			namer = in.namer
		}
	}
	if namer == nil {
		return nil, false
	}
	return namer.AutonamingForResource(urn, seed)
}

// checkDefaultAllowed refuses a default provider that the program's config rules out.
func (in *instance) checkDefaultAllowed(pkg string) error {
	var disabled []string
	if value, has := in.config.values[disabledDefaultsKey]; has && json.Unmarshal([]byte(value.Text), &disabled) != nil && !isUnknown(value.Text) {
		return fmt.Errorf("%s must be a list of packages", disabledDefaultsKey)
	}
	if in.request.Providers[pkg] == "" && (slices.Contains(disabled, pkg) || slices.Contains(disabled, "*")) {
		return fmt.Errorf("%s of %s rules out the default provider of %s: give the resource a provider, or pass one in the component's `providers`",
			disabledDefaultsKey, in.line.program().Program.Name(), pkg)
	}
	return nil
}
