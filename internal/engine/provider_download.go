package engine

import (
	"errors"
	"fmt"
	"io"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// acquire pins a provider, and downloads it if it is missing. The engine's own download lacks our launchers, so it is
// left only the providers with neither version nor address: those are Pulumi's binary releases, which need no launcher.
func (h *host) acquire(plugins *plugin.Context, wanted workspace.PluginDescriptor) (workspace.PluginDescriptor, error) {
	pinned, err := h.pin(plugins, wanted)
	if err != nil || pinned.Kind != apitype.ResourcePlugin || (pinned.Version == nil && pinned.PluginDownloadURL == "") {
		return pinned, err
	}
	if err := h.download(plugins, pinned); err != nil {
		return pinned, err
	}
	// Pin again, since a provider without a version has one once it is downloaded.
	return h.pin(plugins, pinned)
}

// download fetches a provider, unless it is installed, is attached for debugging, or downloads are turned off.
func (h *host) download(plugins *plugin.Context, wanted workspace.PluginDescriptor) error {
	if port, _ := plugin.GetProviderAttachPort(tokens.Package(wanted.Name)); port != nil || env.DisableAutomaticPluginAcquisition.Value() {
		return nil
	}
	if !isPluginMissing(plugins, wanted) {
		return nil
	}
	h.Log(diag.Infoerr, "", "Downloading provider: "+wanted.Name, 0)
	if err := h.setup.Launchers.Download(plugins, h.setup.Registry, wanted); err != nil {
		return err
	}
	if wanted.IsGitPlugin() && isPluginMissing(plugins, wanted) {
		return fmt.Errorf("the provider %s was downloaded, but Pulumi cannot load one whose git address has a port or an unusual character: "+
			"use a plain address, or clone it and list its folder under `packages:`", wanted.Name)
	}
	return nil
}

// isPluginMissing discards Pulumi's diagnostics, which would repeat the warning about a provider on PATH.
func isPluginMissing(plugins *plugin.Context, wanted workspace.PluginDescriptor) bool {
	quiet := diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never})
	_, err := workspace.GetPluginInfo(plugins.Base(), quiet, wanted, plugins.ProjectPlugins())
	_, missing := errors.AsType[*workspace.MissingError](err)
	return missing
}
