// Package cli is the stackyard command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/portalcmd"
	"github.com/stackyard-dev/stackyard/internal/cli/stackcmd"
	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/language/yaml"
	"github.com/stackyard-dev/stackyard/internal/runner"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

// Main runs the command that os.Args names, and returns the exit status.
func Main() int {
	args := slices.Clone(os.Args[1:])
	if slices.Equal(args, []string{yaml.Command}) {
		return yaml.Serve(context.Background(), os.Stdin)
	}
	if filepath.Base(os.Args[0]) == pluginName {
		if err := servePlugin(args); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			return exitFailure
		}
		return 0
	}
	// Pulumi copies os.Args into the state after an integrity error, and they may hold secrets.
	os.Args = os.Args[:1]
	ensurePulumiHome()

	started := false
	root := rootCommand()
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	} else if errors.Is(err, runner.ErrFailed) {
		return exitFailure
	}
	fmt.Fprintln(os.Stderr, "error:", secrecy.Mask(err.Error()))
	// Cobra checks the command, its flags and its arguments before anything runs.
	if _, wrong := errors.AsType[term.UsageError](err); wrong || !started {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", command.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "stackyard",
		Short: "Deploy any Pulumi program from wherever it lives",
		Long: `Deploy any Pulumi program from wherever it lives.

A SOURCE is one of:
  ./infra                                            a folder (the default is .)
  https://github.com/acme/infra/tree/v1.2.0/bucket   git, as Pulumi spells it
  git@host:acme/infra.git//bucket?ref=v1.2.0         git, as kustomize spells it
  https://host/bucket.tar.gz?digest=sha256:...       an archive, or a local one
  oci://host/acme/bucket:1.2.0                       an OCI artifact
  configmap://namespace/name                         a Kubernetes ConfigMap
  aws-typescript                                     an official template`,
		Version:       ownVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// Declare the flag here, or Cobra would also add -v, which in Pulumi's CLI sets the log level.
	root.Flags().Bool("version", false, "show Stackyard's version")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Deploy from here", upCommand(), previewCommand(), refreshCommand(), destroyCommand(), outputsCommand(), configCommand(),
		lsCommand(), unlockCommand(), repairCommand())
	group("Work with programs", inspectCommand(), packCommand(), sdkCommand(), pluginCommand(), cacheCommand())
	group("Run a server", append(portalcmd.ServerCommands(), operatorCommand(), installCommand())...)
	group("Use the Kubernetes operator", stackcmd.Command())
	group("Use a portal (set STACKYARD_URL and STACKYARD_TOKEN)", portalcmd.ClientCommands()...)
	root.AddCommand(versionCommand(), runnerCommand(), stageCommand(), copySelfCommand(), outlineCommand())
	return root
}
