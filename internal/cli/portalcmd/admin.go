package portalcmd

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/server"
)

func adminCommand() *cobra.Command {
	command := term.CommandGroup("admin", "Back up, restore and re-key a portal")
	command.Long = `Back up, restore and re-key a portal.

These work on its database, so run them with the server's STACKYARD_HOME, --database and STACKYARD_KEY.`
	add := func(sub *cobra.Command, run func(*cobra.Command, server.Storage, []string) error) {
		var storage server.Storage
		databaseFlag(sub.Flags(), &storage)
		sub.RunE = func(command *cobra.Command, args []string) error {
			if err := completeStorage(&storage); err != nil {
				return err
			}
			return run(command, storage, args)
		}
		command.AddCommand(sub)
	}
	add(&cobra.Command{
		Use: "backup FILE", Short: "Write the database, and the home folder's state, to a zip file", Args: cobra.ExactArgs(1),
		Long: `Write the database, and the home folder's state, to a zip file, or for - to standard output.

The server may be running. The file has no key, and its secrets cannot be read without one: keep the key apart.`,
	}, backUp)
	add(&cobra.Command{
		Use: "restore FILE", Short: "Load a backup into an empty database, of either kind", Args: cobra.ExactArgs(1),
		Long: `Load a backup into an empty database, of either kind, before a server has started on it.

Runs and rollouts that were open are cancelled, and browsers must sign in again.`,
	}, restore)
	add(&cobra.Command{
		Use: "rekey", Short: "Seal the database's secrets with the first key, so that the others can go", Args: cobra.NoArgs,
		Long: `Seal the database's secrets with the first key, so that the others can go.

  1. Put a new key, from 'openssl rand -base64 32', first in STACKYARD_KEY or portal/portal.key.
     With several replicas, first put it last and restart them all.
  2. Restart the server, and run this.
  3. Remove the old key. Keep it for as long as you keep backups that were made with it.`,
	}, rekey)
	return command
}

func backUp(command *cobra.Command, storage server.Storage, args []string) error {
	if args[0] == "-" {
		return storage.Backup(command.Context(), command.OutOrStdout())
	}
	if _, err := os.Lstat(args[0]); err == nil {
		return fmt.Errorf("%s already exists; choose another name", args[0])
	}
	// Write through a temporary file, so that a failed backup leaves no partial one.
	reader, writer := io.Pipe()
	failure := make(chan error, 1)
	go func() {
		err := storage.Backup(command.Context(), writer)
		failure <- err
		writer.CloseWithError(err)
	}()
	writeErr := atomic.WriteFile(args[0], reader)
	_ = reader.Close()
	if err := <-failure; err != nil && !errors.Is(err, io.ErrClosedPipe) {
		return err
	} else if writeErr != nil {
		return writeErr
	}
	_, err := fmt.Fprintf(command.OutOrStdout(), "Wrote %s. It holds no key: keep STACKYARD_KEY or %s safe as well.\n", args[0], storage.KeyFile())
	return err
}

func restore(command *cobra.Command, storage server.Storage, args []string) error {
	keptState, err := storage.Restore(command.Context(), args[0])
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Restored. Put the key in STACKYARD_KEY or %s, and start the server.", storage.KeyFile())
	if keptState {
		text += fmt.Sprintf("\nThe backup's state was left out, since %s already has some.", storage.Home.State())
	}
	_, err = fmt.Fprintln(command.OutOrStdout(), text)
	return err
}

func rekey(command *cobra.Command, storage server.Storage, _ []string) error {
	count, err := storage.Rekey(command.Context())
	if err == nil {
		_, err = fmt.Fprintf(command.OutOrStdout(), "Sealed %s anew. The database now needs only the first key.\n", english.Plural(count, "instance", ""))
	}
	return err
}
