package portalcmd

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// queuingCommand asks for a run that needs only an instance's name.
func queuingCommand(use, short string, queue func(*client.Client, context.Context, string) (model.Run, error)) *cobra.Command {
	var waiting waitFlags
	command := portalCommand(use, short, func(c *portalCall) error {
		queued, err := queue(c.Client, c.ctx, c.args[0])
		if err != nil {
			return err
		}
		return waiting.report(c, queued)
	})
	waiting.register(command)
	return command
}

func instanceRefreshCommand() *cobra.Command {
	return queuingCommand("refresh NAME", "Read an instance's real resources into its state", (*client.Client).Refresh)
}

func instanceUnlockCommand() *cobra.Command {
	return queuingCommand("unlock NAME", "Remove the lock on an instance's stack, once sure that its holder is gone (administrators)", (*client.Client).Unlock)
}

func instanceDriftCommand() *cobra.Command {
	var change runFlags
	var expectNone, repair bool
	command := portalCommand("drift NAME", "Compare an instance's real resources with what was deployed, or put them back", func(c *portalCall) error {
		waiting := &change.waitFlags
		if repair && expectNone {
			return term.Usagef("--repair and --expect-no-changes do not go together")
		} else if !repair && !reflect.ValueOf(change.RequestOptions).IsZero() {
			return term.Usagef("--preview, --allow-removals, --displace and --request-key go with --repair")
		} else if repair {
			queued, err := c.Change(c.ctx, c.args[0], model.ChangeRequest{RepairDrift: true, RequestOptions: change.RequestOptions})
			if err != nil {
				return err
			}
			return change.report(c, queued)
		}
		queued, err := c.CheckDrift(c.ctx, c.args[0])
		if err != nil {
			return err
		} else if !expectNone {
			return waiting.report(c, queued)
		}
		check, err := waiting.follow(c, queued)
		if err != nil {
			return err
		}
		if err = c.reportOutcome(check); err == nil && len(check.Steps) > 0 {
			err = fmt.Errorf("%s has drifted", check.Instance)
		}
		return errors.Join(err, c.printJSON(check))
	})
	change.register(command)
	command.Flags().BoolVar(&repair, "repair", false, "put the resources back as they were deployed")
	command.Flags().BoolVar(&expectNone, "expect-no-changes", false, "wait, and fail if anything has drifted")
	return command
}

func instanceExtendCommand() *cobra.Command {
	var by string
	command := portalCommand("extend NAME", "Put off an instance's expiry", func(c *portalCall) error {
		expiry, err := c.Extend(c.ctx, c.args[0], by)
		if err != nil {
			return err
		}
		c.say("%s now expires at %s.%s", c.args[0], expiry.ExpiresAt.Format(time.RFC3339), when(expiry.Limited, " That is less than you asked for: its target allows no more."))
		return c.printJSON(expiry)
	})
	command.Flags().StringVar(&by, "by", "", "such as 8h or 7d (default: the target's lifetime)")
	return command
}

func instanceTransferCommand() *cobra.Command {
	return portalCommand("transfer NAME TEAM", "Give an instance to another team", func(c *portalCall) error {
		if err := c.Transfer(c.ctx, c.args[0], c.args[1]); err != nil {
			return err
		}
		c.say("%s now belongs to team %s.", c.args[0], c.args[1])
		return c.printJSON(map[string]string{"name": c.args[0], "team": c.args[1]})
	})
}

func instanceProtectCommand() *cobra.Command {
	return portalCommand("protect NAME", "Refuse an instance's destroy, its expiry, and any change that replaces or deletes", func(c *portalCall) error {
		return c.reportInstanceChange(c.Protect(c.ctx, c.args[0]), "%[1]s is protected.")
	})
}

func instanceUnprotectCommand() *cobra.Command {
	return portalCommand("unprotect NAME", "Lift an instance's protection; it takes the right to destroy", func(c *portalCall) error {
		return c.reportInstanceChange(c.Unprotect(c.ctx, c.args[0]), "%[1]s is not protected.")
	})
}

// reportInstanceChange returns err, or else reports a change that needed no run. format gets the command's arguments.
func (c *portalCall) reportInstanceChange(err error, format string) error {
	if err != nil {
		return err
	}
	if c.say(format, c.arg(0), c.arg(1)); !c.json {
		return nil
	}
	instance, err := c.Instance(c.ctx, c.args[0])
	if err != nil {
		return err
	}
	return c.printJSON(instance)
}

func instanceDestroyCommand() *cobra.Command {
	var change runFlags
	var yes bool
	command := portalCommand("destroy NAME", "Delete an instance and all of its resources", func(c *portalCall) error {
		i, err := c.Instance(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		if i.Kept != "" && i.Can.Destroy {
			return errors.New(i.Kept)
		}
		warning := fmt.Sprintf("This deletes every resource of %s, on target %s, with the data in them.", i.Name, i.Target)
		if err := c.confirmByName(yes || change.Preview, i.Name, warning); err != nil {
			return err
		}
		queued, err := c.Destroy(c.ctx, c.args[0], model.DestroyRequest{Confirm: i.Name, RequestOptions: change.RequestOptions})
		if err != nil {
			return err
		}
		return change.report(c, queued)
	})
	change.register(command)
	command.Flags().BoolVarP(&yes, "yes", "y", false, "go ahead without asking")
	return command
}

func instanceForgetCommand() *cobra.Command {
	var yes bool
	command := portalCommand("forget NAME", "Remove an instance from the portal, and leave its resources (administrators)", func(c *portalCall) error {
		i, err := c.Instance(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		if err := c.confirmByName(yes, i.Name, "The portal will no longer manage "+i.Name+", nor give its stack's passphrase. Export it first."); err != nil {
			return err
		}
		if err := c.Forget(c.ctx, i.ID, i.Name); err != nil {
			return err
		}
		c.say("The portal has forgotten %s. Stack %s and its resources are as they were.", i.Name, i.Stack)
		return c.printJSON(map[string]string{"name": i.Name, "stack": i.Stack})
	})
	command.Flags().BoolVarP(&yes, "yes", "y", false, "go ahead without asking")
	return command
}
