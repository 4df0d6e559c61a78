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

func (sub *subProgram) readAutonaming() (err error) {
	if value, has := sub.config.values[autonamingKey]; !has || isUnknown(value.Text) {
		return nil
	}
	if !sub.manager.Embedded {
		return errors.New("it sets pulumi:autonaming, which Pulumi's own CLI would ignore: deploy this stack with `stackyard up`")
	}
	values := config.Map{}
	for key, value := range sub.config.values {
		// A pattern may refer to config. Secrets are left out, since a resource's name is never encrypted.
		if value.Object && !value.Secret {
			values[key] = config.NewObjectValue(value.Text)
		} else if !value.Secret {
			values[key] = config.NewValue(value.Text)
		}
	}
	sub.namer, err = autonaming.ParseAutonamingConfig(autonaming.StackContext{
		Organization: sub.request.Organization, Project: sub.chain.program().Program.Name(), Stack: sub.request.Stack,
	}, values, config.NopDecrypter)
	return err
}

// Autonamer names each resource by the autonaming config of the innermost program that has one. root may be nil.
func (r *Resolver) Autonamer(root naming.Autonamer) naming.Autonamer { return scopedNamer{r, root} }

type scopedNamer struct {
	resolver *Resolver
	root     naming.Autonamer
}

func (n scopedNamer) AutonamingForResource(urn resource.URN, seed []byte) (*plugin.AutonamingOptions, bool) {
	namer := n.root
	for _, scope := range ScopeOf(urn).Chain() {
		if sub := n.resolver.running(scope); sub != nil && sub.namer != nil {
			namer = sub.namer
		}
	}
	if namer == nil {
		return nil, false
	}
	return namer.AutonamingForResource(urn, seed)
}

// checkDefaultAllowed refuses a default provider that the program's config rules out.
func (sub *subProgram) checkDefaultAllowed(pkg string) error {
	var disabled []string
	if value, has := sub.config.values[disabledDefaultsKey]; has && json.Unmarshal([]byte(value.Text), &disabled) != nil && !isUnknown(value.Text) {
		return fmt.Errorf("%s must be a list of packages", disabledDefaultsKey)
	}
	if sub.request.Providers[pkg] == "" && (slices.Contains(disabled, pkg) || slices.Contains(disabled, "*")) {
		return fmt.Errorf("%s of %s rules out the default provider of %s: give the resource a provider, or pass one in the component's `providers`",
			disabledDefaultsKey, sub.chain.program().Program.Name(), pkg)
	}
	return nil
}
