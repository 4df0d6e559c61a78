package portalcmd

import (
	"cmp"

	"github.com/spf13/cobra"
)

func whoamiCommand() *cobra.Command {
	return portalCommand("whoami", "Show who a portal takes you for, and your rights", func(c *portalCall) error {
		caller, err := c.Caller(c.ctx)
		if err != nil {
			return err
		} else if c.json {
			return c.printJSON(caller)
		}
		c.printPairs("", "Portal", c.URL(), "Name", caller.Name, "Email", caller.Email, "Groups", joined(", ", caller.Groups...), "No groups", caller.WhyNoGroups,
			"Administrator", when(caller.Admin, "yes"), "Approves for", joined(", ", caller.Approves...))
		teams := map[string]string{}
		for team, rights := range caller.Teams {
			for _, right := range rights {
				teams[team] = joined(", ", teams[team], string(right))
			}
			teams[team] = cmp.Or(teams[team], "may only look")
		}
		printSection(c, "Teams", teams)
		return nil
	})
}
