// Package portalcmd has the commands that run a portal, and those that use one.
package portalcmd

import "github.com/spf13/cobra"

// ServerCommands run a portal, and look after its database.
func ServerCommands() []*cobra.Command { return []*cobra.Command{serveCommand(), adminCommand()} }

// ClientCommands call a portal's API, or check a catalog for one.
func ClientCommands() []*cobra.Command {
	return []*cobra.Command{
		templateCommand(), instanceCommand(), runCommand(), rolloutCommand(), fleetCommand(),
		tokenCommand(), auditCommand(), whoamiCommand(), healthCommand(), openAPICommand(),
	}
}
