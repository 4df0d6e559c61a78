package portalcmd

import (
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/source"
)

type checkReport struct {
	Errors   int               `json:"errors"`
	Warnings int               `json:"warnings"`
	Findings []catalog.Finding `json:"findings"`
}

func templateCheckCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "Find the faults in a catalog file and in the templates that it publishes",
		Long: `Find the faults in a catalog file and in the templates that it publishes.

It reads each template's source, runs nothing, and needs no portal. Errors make it fail, and warnings do not.`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] == "" {
				return term.Usagef("FILE is empty; name the catalog file")
			}
			dir, err := home.Find()
			if err != nil {
				return err
			}
			limits, err := archive.LimitsFromEnv()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt)
			defer stop()
			findings := catalog.Check(ctx, catalog.Options{File: args[0], Sources: &source.Store{Dir: dir.Sources(), Limits: limits}})
			if err := ctx.Err(); err != nil {
				return err
			}
			return reportFindings(command.OutOrStdout(), args[0], findings, asJSON)
		},
	}
	command.Flags().BoolVarP(&asJSON, "json", "j", false, "print one JSON document")
	return command
}

func reportFindings(out io.Writer, file string, findings []catalog.Finding, asJSON bool) (err error) {
	report, text := checkReport{Findings: append([]catalog.Finding{}, findings...)}, ""
	for _, finding := range findings {
		text += finding.String() + "\n"
		if finding.Severity == catalog.Error {
			report.Errors++
		} else {
			report.Warnings++
		}
	}
	if report.Errors == 0 {
		text += file + " has no errors.\n"
	}
	if asJSON {
		err = term.PrintJSON(out, report)
	} else {
		_, err = io.WriteString(out, text)
	}
	switch {
	case err != nil || report.Errors == 0:
		return err
	case report.Errors == 1:
		return fmt.Errorf("%s has 1 error", file)
	}
	return fmt.Errorf("%s has %d errors", file, report.Errors)
}

func templateSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a catalog file, for an editor",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := io.WriteString(command.OutOrStdout(), catalog.Schema)
			return err
		},
	}
}
