package engine

import (
	"fmt"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// pin gives a provider that has no version the one that the stack first had. The engine would take the newest there is.
func (h *host) pin(plugins *plugin.Context, wanted workspace.PluginDescriptor) (workspace.PluginDescriptor, error) {
	if wanted.Kind != apitype.ResourcePlugin || wanted.Version != nil {
		return wanted, nil
	}
	// A provider on PATH or in the project has no version, and is the user's own choice. If none is found, the engine
	// downloads one and asks again.
	newest, missing := h.Host.ResolvePlugin(plugins, wanted)
	var found *semver.Version
	if missing == nil {
		if found = newest.Version; found == nil {
			return wanted, nil
		}
	}
	pinned, origin, err := h.setup.Launchers.ProviderPin(wanted.Name, found)
	if wanted.Version = pinned; pinned == nil || err != nil {
		return wanted, err
	}
	if err = h.download(plugins, wanted); err == nil {
		_, err = h.Host.ResolvePlugin(plugins, wanted)
	}
	if err != nil {
		// Do not wrap the cause, or the engine would download the newest version.
		return wanted, fmt.Errorf("%s\nThe program names no version of %s, so its dependencies were pinned %s",
			explainMissingProvider(wanted, err).Error(), wanted.Name, origin)
	}
	return wanted, nil
}
