package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/operator/install"
)

// forwardedFlags are the flags of `stackyard operator` that install writes into the Deployment, each with its help text.
var forwardedFlags = [][2]string{
	{"runner-image", "the image of Stacks that name none, in place of Pulumi's"},
	{"image-pull-policy", "the pull policy of --image in runners' pods: Always, IfNotPresent or Never"},
	{"allowed-git-hosts", "the only git hosts that Stacks may name, such as github.com,*.example.com"},
	{"max-concurrent-runs", "how many runs may be in flight at once (default: 20)"},
}

func installCommand() *cobra.Command {
	var options install.Options
	var crdsOnly bool
	command := &cobra.Command{
		Use:     "install",
		Short:   "Print the manifests that install the Kubernetes operator",
		Example: "  stackyard install --image registry.example.com/stackyard:1.0 | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if crdsOnly {
				return install.WriteCRDs(command.OutOrStdout())
			}
			for _, flag := range forwardedFlags {
				if given := command.Flag(flag[0]); given.Changed {
					options.Args = append(options.Args, "--"+given.Name+"="+given.Value.String())
				}
			}
			if err := term.CheckPullPolicy(command.Flag("image-pull-policy").Value.String()); err != nil {
				return err
			}
			if runs := command.Flag("max-concurrent-runs"); runs.Changed {
				if count, err := strconv.Atoi(runs.Value.String()); err != nil || count < 1 {
					return term.Usagef("--max-concurrent-runs must be a number of 1 or more")
				}
			}
			if err := options.Check(); err != nil {
				return term.Usage(err)
			}
			return install.Write(command.OutOrStdout(), options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Image, "image", "", "the operator's image, which you build and push (required)")
	flags.StringArrayVar(&options.PullSecrets, "image-pull-secret", nil, "the `NAME` of a Secret in the operator's namespace that pulls its image; runners get a copy")
	flags.StringVarP(&options.Namespace, "namespace", "n", install.NamespaceDefault, "where the operator runs")
	flags.BoolVar(&options.SingleNamespace, "single-namespace", false, "serve that namespace alone, which must exist, with no cluster-wide permission")
	flags.IntVar(&options.Replicas, "replicas", 1, "how many operators run; one leads and the others stand by")
	flags.BoolVar(&crdsOnly, "crds-only", false, "print only the definitions of Stack and Program, and the policy that guards approval")
	for _, flag := range forwardedFlags {
		flags.String(flag[0], "", flag[1])
	}
	return command
}
