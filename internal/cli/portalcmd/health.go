package portalcmd

import (
	"errors"

	"github.com/spf13/cobra"
)

func healthCommand() *cobra.Command {
	return portalCommand("health", "List what needs attention in a portal, and fail if anything does (administrators)", func(c *portalCall) error {
		health, err := c.Health(c.ctx)
		if err != nil {
			return err
		}
		for _, problem := range health.Problems {
			c.say("%s", problem)
		}
		if len(health.Problems) > 0 {
			return errors.Join(errors.New("the portal needs attention"), c.printJSON(health))
		}
		c.say("The portal reports no problems.")
		return c.printJSON(health)
	})
}
