package portalcmd

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// valueFlags are the flags that give parameters.
type valueFlags struct {
	config term.ConfigFlags
	links  []string
}

func (f *valueFlags) register(command *cobra.Command) {
	f.config.RegisterParameters(command)
	command.Flags().StringArrayVar(&f.links, "link", nil, "take a linked parameter from an instance, as `KEY=INSTANCE`")
}

func (f *valueFlags) read(c *portalCall) (model.Values, error) {
	values := model.Values{Parameters: map[string]string{}, Secrets: map[string]string{}, Links: map[string]string{}}
	for _, pair := range f.links {
		key, name, isPair := strings.Cut(pair, "=")
		if !isPair || key == "" {
			return values, term.Usagef("--link takes KEY=INSTANCE, such as databaseUrl=orders-db")
		} else if _, repeated := values.Links[key]; repeated {
			return values, term.Usagef("--link names %s twice", key)
		}
		values.Links[key] = name
	}
	given, err := f.config.Read(c.ctx)
	for key, value := range given {
		if value.Secret {
			values.Secrets[key] = value.Text
		} else {
			values.Parameters[key] = value.Text
		}
	}
	return values, err
}

// createFlags describe a new instance.
type createFlags struct {
	request model.CreateRequest
	values  valueFlags
}

func (o *createFlags) register(command *cobra.Command) {
	o.values.register(command)
	flags := command.Flags()
	flags.StringVar(&o.request.Version, "version", "", "the template's version (default: the latest)")
	flags.StringVar(&o.request.Team, "team", "", "the team that will own it, if you have several")
	flags.StringVar(&o.request.Target, "target", "", "where it is deployed (default: the first target open to the team)")
	flags.StringVar(&o.request.Lifetime, "lifetime", "", "such as 8h or 7d, on a target whose instances expire")
}

func (o *createFlags) read(c *portalCall) (request model.CreateRequest, err error) {
	request = o.request
	request.Template, request.Name = c.args[0], c.args[1]
	request.Values, err = o.values.read(c)
	return request, err
}

func instanceCreateCommand() *cobra.Command {
	var create createFlags
	var change runFlags
	var imports []string
	command := portalCommand("create TEMPLATE NAME", "Create an instance of a template", func(c *portalCall) error {
		request, err := create.read(c)
		if err != nil {
			return err
		}
		if request.Imports, err = importsOf(imports); err != nil {
			return err
		}
		request.RequestOptions = change.RequestOptions
		queued, err := c.Create(c.ctx, request)
		if err != nil {
			return err
		}
		return change.report(c, queued)
	})
	create.register(command)
	change.register(command)
	command.Flags().StringArrayVar(&imports, "import", nil, "take an existing resource in place of creating it, as `RESOURCE=ID` (administrators)")
	return command
}

// changeCommand makes a command that sends request. prepare, if not nil, completes the request first.
func changeCommand(use, short string, request *model.ChangeRequest, prepare func(*portalCall) error) *cobra.Command {
	var values valueFlags
	var change runFlags
	command := portalCommand(use, short, func(c *portalCall) (err error) {
		if request.Values, err = values.read(c); err != nil {
			return err
		}
		if prepare != nil {
			if err := prepare(c); err != nil {
				return err
			}
		}
		request.RequestOptions = change.RequestOptions
		var before model.InstanceDetail
		if request.Version == model.Latest {
			// Ignore an error here: Change reports the same one.
			before, _ = c.Instance(c.ctx, c.args[0])
		}
		queued, err := c.Change(c.ctx, c.args[0], *request)
		if err != nil {
			return err
		}
		// Compare versions only now, since it is the request that makes the portal look for a newly published version.
		if queued.Version == before.Version {
			_, _ = fmt.Fprintf(os.Stderr, "There is no version newer than %s, so that is deployed again.\n", term.OneLine(before.Version))
		}
		return change.report(c, queued)
	})
	values.register(command)
	command.Flags().StringArrayVar(&request.Unset, "unset", nil, "take the parameter `KEY` back to its default")
	command.Flags().IntVar(&request.Base, "if-revision", 0, "refuse unless the last revision asked for is still this `NUMBER`")
	change.register(command)
	return command
}

func instanceSetCommand() *cobra.Command {
	var request model.ChangeRequest
	command := changeCommand("set NAME", "Change an instance's parameters; the others stay as they are deployed", &request, func(*portalCall) error {
		if request.Version == "" && request.Count()+len(request.Unset) == 0 {
			return term.Usagef("there is nothing to set: give -c, --secret, --link, --unset or --version, or use `stackyard instance retry`")
		}
		return nil
	})
	command.Flags().StringVar(&request.Version, "version", "", "also change to this version")
	return command
}

func instanceUpgradeCommand() *cobra.Command {
	var request model.ChangeRequest
	command := changeCommand("upgrade NAME", "Change an instance's version, up or down", &request, nil)
	command.Flags().StringVar(&request.Version, "version", model.Latest, "the version to change to")
	return command
}

func instanceRetryCommand() *cobra.Command {
	var request model.ChangeRequest
	const short = "Go on with the change that failed, with any values that you give; if none did, deploy again"
	command := changeCommand("retry NAME", short, &request, func(c *portalCall) error {
		if request.Retry != 0 {
			return nil
		}
		instance, err := c.Instance(c.ctx, c.args[0])
		if err != nil || instance.FailedRun == 0 || instance.Deployed == nil {
			return err
		}
		failed, err := c.Run(c.ctx, instance.FailedRun)
		if failed.Kind == model.KindDeploy {
			request.Retry = failed.ID
		}
		return err
	})
	command.Flags().Int64Var(&request.Retry, "run", 0, "go on with this `RUN` instead, such as one that was displaced")
	return command
}

func instanceRollbackCommand() *cobra.Command {
	var request model.ChangeRequest
	const short = "Go back to a revision's version and parameters; by default, the last earlier one that succeeded"
	return changeCommand("rollback NAME [REVISION]", short, &request, func(c *portalCall) (err error) {
		if c.arg(1) != "" {
			if request.From, err = strconv.Atoi(c.arg(1)); err != nil || request.From < 1 {
				return term.Usagef("REVISION must be a number, as `stackyard instance history` shows")
			}
			return nil
		}
		instance, err := c.Instance(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		revisions, err := c.Revisions(c.ctx, instance.ID)
		if err != nil {
			return err
		}
		earlier := slices.IndexFunc(revisions, func(r model.Revision) bool { return r.Number < instance.Requested.Number && !r.DeployedAt.IsZero() })
		if earlier < 0 {
			return fmt.Errorf("no earlier revision of %s has succeeded, so there is none to go back to", instance.Name)
		}
		request.From, request.Base = revisions[earlier].Number, cmp.Or(request.Base, instance.Requested.Number)
		return nil
	})
}
