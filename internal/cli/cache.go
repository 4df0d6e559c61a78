package cli

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/home"
)

func cacheCommand() *cobra.Command {
	return term.CommandGroup("cache", "Manage fetched sources, installs and builds", pruneCommand())
}

func pruneCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "prune",
		Short: "Remove what no running operation uses from the cache",
		Long: `Remove fetched sources, work folders, installs and builds, the longest unused first.

What a running operation uses stays. So do state, keys, files, and the versions that a program
with no lock file was given: its next run installs the same ones.`,
		Args: cobra.NoArgs,
	}
	var policy cache.Policy
	flags := command.Flags()
	maxSize := flags.String("max-size", "0", "stop once the cache is no larger than this, such as 2GiB")
	flags.DurationVar(&policy.MinIdle, "unused-for", 0, "remove only what has not been used for this long, such as 168h")
	flags.BoolVar(&policy.DryRun, "dry-run", false, "only say how much would be removed")
	asJSON := flags.BoolP("json", "j", false, "print one JSON document")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if policy.MaxBytes, err = cache.ParseSize(*maxSize); err != nil {
			return term.Usagef("--max-size: %w", err)
		}
		if policy.MinIdle < 0 {
			return term.Usagef("--unused-for cannot be negative")
		}
		dir, err := home.Find()
		if err != nil {
			return err
		}
		report, err := cache.Prune(command.Context(), dir, policy)
		if err != nil {
			return fmt.Errorf("pruning %s: %w", dir.Cache(), err)
		}
		if *asJSON {
			return term.PrintJSON(command.OutOrStdout(), report)
		}
		return printPruned(command.OutOrStdout(), report, policy.DryRun)
	}
	return command
}

func printPruned(out io.Writer, report cache.Report, dryRun bool) error {
	describe := func(tally cache.Tally) string {
		return fmt.Sprintf("%s (%s)", english.Plural(tally.Entries, "entry", "entries"), humanize.IBytes(uint64(tally.Bytes)))
	}
	text := "Removed " + describe(report.Removed) + "."
	if dryRun {
		text = "Would remove " + describe(report.Removed) + "."
	}
	if report.InUse.Entries > 0 {
		text += " In use: " + describe(report.InUse) + "."
	}
	if report.Kept.Entries > 0 {
		text += " Kept: " + describe(report.Kept) + "."
	}
	_, err := fmt.Fprintln(out, text)
	return err
}
