package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/engine"
	"github.com/stackyard-dev/stackyard/internal/provider"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

// pluginName is the name under which this binary is a plugin of Pulumi's CLI.
const pluginName = "pulumi-resource-" + provider.Name

func pluginCommand() *cobra.Command {
	return term.CommandGroup("plugin", "Manage the stackyard provider for Pulumi's own CLI", &cobra.Command{
		Use:   "install",
		Short: "Let Pulumi's own CLI use stackyard:index:Program and stackyard:index:File",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			path, err := installPlugin()
			if err != nil {
				return fmt.Errorf("installing the plugin: %w", err)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Installed %s. Run this again after you upgrade Stackyard.\n", path)
			return err
		},
	})
}

// installPlugin copies this binary, so that the plugin outlives a move of it.
func installPlugin() (string, error) {
	plugins, err := workspace.GetPluginDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(plugins, "resource-"+provider.Name+"-v"+provider.Version, pluginName)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, stage.CopySelf(path)
}

// servePlugin takes the engine's address from the last argument. Those before it are logging flags.
func servePlugin(args []string) error {
	if len(args) == 0 || strings.HasPrefix(args[len(args)-1], "-") {
		return errors.New("this is a plugin, which Pulumi's CLI starts by itself")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return engine.ServePlugin(ctx, args[len(args)-1], os.Stdout)
}
