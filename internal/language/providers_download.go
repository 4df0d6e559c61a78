package language

import (
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/packageinstallation"
	"github.com/pulumi/pulumi/pkg/v3/registry"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// Download puts a provider into Pulumi's plugin folder. One that runs from source gets its own `packages:`
// and its dependencies, through the runtimes of the context's host.
func (l *Launchers) Download(plugins *plugin.Context, packages registry.Registry, wanted workspace.PluginDescriptor) error {
	ctx := plugins.Base()
	_, err := packageinstallation.InstallPluginSet(ctx, []workspace.PackageDescriptor{{PluginDescriptor: wanted}}, nil,
		&workspace.Project{}, "", installOptions(), packages, l.newSDKWorkspace(plugins))
	if err == nil {
		return nil
	}
	advice := fmt.Sprintf("check its version and its pluginDownloadURL, or put pulumi-resource-%s on PATH", wanted.Name)
	if errors.Is(err, workspace.ErrGetLatestVersionNotSupported) {
		advice = "its server lists no versions, so name one"
	}
	// The cause is not wrapped: if the engine found a missing-plugin error in the chain, it could try the download again.
	return fmt.Errorf("installing the provider %s failed (%s): %s", wanted, secrecy.Mask(firstCause(err).Error()), advice)
}

// isDownloaded reports whether dir is in Pulumi's plugin folder. Such a plugin is installed even with SkipInstall,
// since the user could not have prepared it ahead of the run.
func isDownloaded(dir string) bool {
	plugins, err := workspace.GetPluginDir()
	return err == nil && isWithin(plugins, dir)
}
