package portalcmd

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func fleetCommand() *cobra.Command {
	return portalCommand("fleet", "Count a portal's instances by version, drift and failure", func(c *portalCall) error {
		fleet, err := c.Fleet(c.ctx)
		if err != nil {
			return err
		} else if c.json {
			return c.printJSON(fleet)
		}
		var rows [][]string
		add := func(template, version string, n model.Counts) {
			rows = append(rows, []string{
				template, version, strconv.Itoa(n.Instances), number(n.Behind), number(n.Failed), number(n.Drifted), number(n.Expiring),
				number(n.NeedRepair), number(n.Unchecked), number(n.SettingsChanged),
			})
		}
		for _, template := range fleet.Templates {
			for _, v := range template.Versions {
				add(template.Name, v.Version+when(v.Version == template.Latest, " (latest)")+when(v.Deprecated, " (deprecated)"), v.Counts)
			}
		}
		if len(rows) > 1 {
			add("(all)", "", fleet.Counts)
		}
		const header = "TEMPLATE VERSION INSTANCES BEHIND FAILED DRIFTED EXPIRING NEED-REPAIR CHECK-FAILED SETTINGS-CHANGED"
		err = printList(c, rows, "There are no instances yet.", header, func(row []string) []string { return row })
		for _, template := range fleet.Templates {
			for _, r := range template.Rollouts {
				c.say("Rollout %d, of %s %s, is %s.", r.ID, r.Template, r.Version, r.Status)
			}
		}
		for _, quota := range fleet.Quotas {
			c.say("Team %s has %s.", quota.Team, formatQuota(quota))
		}
		return err
	})
}

func formatQuota(quota model.Quota) string {
	return fmt.Sprintf("%d of %d %s", quota.Used, quota.Limit, quota.Of)
}
