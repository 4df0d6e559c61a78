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

	"github.com/natefinch/atomic"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/engine"
	"github.com/stackyard-dev/stackyard/internal/provider"
)

// pluginName is the name under which this binary is a plugin of Pulumi's CLI.
const pluginName = "pulumi-resource-" + provider.Name

func pluginCommand() *cobra.Command {
	command := &cobra.Command{Use: "plugin", Short: "Manage the stackyard provider for Pulumi's own CLI"}
	command.AddCommand(&cobra.Command{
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
	return command
}

// installPlugin copies this binary, so that the plugin outlives a move of it.
func installPlugin() (string, error) {
	plugins, err := workspace.GetPluginDir()
	if err != nil {
		return "", err
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	binary, err := os.Open(self)
	if err != nil {
		return "", err
	}
	defer func() { _ = binary.Close() }()
	path := filepath.Join(plugins, "resource-"+provider.Name+"-v"+provider.Version, pluginName)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	if err := atomic.WriteFile(path, binary); err != nil {
		return "", err
	}
	return path, os.Chmod(path, 0o755)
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
