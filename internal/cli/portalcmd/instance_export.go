package portalcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
)

func instanceExportCommand() *cobra.Command {
	var waiting waitFlags
	var showSecrets bool
	command := portalCommand("export NAME FOLDER", "Write an instance as an ordinary Pulumi project", func(c *portalCall) error {
		folder := c.args[1]
		if err := checkEmptyFolder(folder); err != nil {
			return err
		}
		queued, err := c.Export(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		ended, err := waiting.follow(c, queued)
		if err != nil {
			return err
		} else if ended.Status != model.RunSucceeded {
			return c.reportOutcome(ended)
		}
		export, err := c.Exported(c.ctx, queued.ID)
		if err != nil {
			return err
		}
		if folder, err = writeProject(c, export.Project, folder); err != nil {
			return fmt.Errorf("writing the project: %w", err)
		}
		c.say("The project is in %s. The portal still manages its stack, until an administrator runs `stackyard instance forget %s`.", folder, ended.Instance)
		if export.UnfinishedRun != 0 {
			c.say("It failed half way, in run %d. The project is what that run was deploying, so a preview shows what is left to do.", export.UnfinishedRun)
		}
		if c.json {
			return c.printJSON(map[string]string{"folder": folder, "stack": export.Stack, "backend": export.Backend, "passphrase": export.Passphrase})
		}
		c.say("To open it with Pulumi's CLI:\n\n  cd %s\n  export PULUMI_BACKEND_URL=%s", shellQuote(folder), shellQuote(export.Backend))
		if export.Passphrase != "" && (showSecrets || term.IsTerminal(os.Stdout)) {
			c.say("  export PULUMI_CONFIG_PASSPHRASE=%s", shellQuote(export.Passphrase))
		} else if export.Passphrase != "" {
			c.say("  export PULUMI_CONFIG_PASSPHRASE=...  # --show-secrets or --json prints it")
		}
		c.say("  stackyard plugin install  # if it has sub-programs or files\n  pulumi install\n  pulumi preview --stack %s", shellQuote(export.Stack))
		return nil
	})
	command.Long = command.Short + `.

FOLDER must be new or empty. It gets the revision that last succeeded or, of a failed instance, that was last applied,
and a stack file with the secrets encrypted.
This needs the right to reveal, since it gives the stack's passphrase.`
	waiting.registerTimeout(command)
	command.Flags().BoolVar(&showSecrets, "show-secrets", false, "print the passphrase even if the output is no terminal")
	return command
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func checkEmptyFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; name a new or empty folder", err)
	} else if len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and an export overwrites nothing: name a new or empty folder", folder)
	}
	return nil
}

// writeProject unpacks an exported project, and returns the folder that has Pulumi.yaml.
// That is a subfolder if the program needs files outside its own folder.
func writeProject(c *portalCall, project run.Project, folder string) (string, error) {
	limits, err := archive.LimitsFromEnv()
	if err != nil {
		return "", err
	}
	// Check again, since the export may have waited long in the queue.
	if err := checkEmptyFolder(folder); err != nil {
		return "", err
	}
	workspace := source.Workspace{Root: folder, Dir: project.Dir, Limits: limits}
	return filepath.Join(folder, filepath.FromSlash(project.Dir)), workspace.WriteArchive(c.ctx, project.Archive)
}
