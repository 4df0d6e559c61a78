package cli

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/engine"
)

func versionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "version",
		Short: "Show the versions of Stackyard and of the Pulumi engine inside it",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if asJSON {
				return term.PrintJSON(command.OutOrStdout(), map[string]string{"version": ownVersion(), "engine": engine.Version()})
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "stackyard %s\nPulumi engine %s\n", ownVersion(), engine.Version())
			return err
		},
	}
	command.Flags().BoolVarP(&asJSON, "json", "j", false, "print one JSON document")
	return command
}

// releaseVersion is set by `make dist`.
var releaseVersion string

// ownVersion is a release's, or else what the go command stamped from the module's version or from git.
func ownVersion() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
