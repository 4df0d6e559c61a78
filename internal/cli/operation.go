package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// operation holds the flags of up, preview, refresh and destroy.
type operation struct {
	*invocation
	command                  *cobra.Command
	config                   term.ConfigFlags
	refresh                  bool
	policyPacks, policyFiles []string
	unknown                  []string
}

func newOperation(kind run.Operation, command *cobra.Command) *operation {
	o := &operation{invocation: newInvocation(command, kind), command: command}
	command.RunE = o.execute
	o.addStackFlags(command)
	o.config.Register(command, &o.spec)
	flags, options := command.Flags(), &o.spec.Options
	flags.BoolVar(&o.diff, "diff", false, "show every changed property")
	flags.StringVarP(&options.Message, "message", "m", "", "a note for the stack's history")
	flags.Int32VarP(&options.Parallel, "parallel", "p", 0, "the most resource steps at once (default: four for each core)")
	flags.StringArrayVarP(&options.Targets, "target", "t", nil, "work only on this `URN`, which may hold * and **")
	flags.BoolVar(&options.TargetDependents, "target-dependents", false, "also work on what depends on the targets")
	flags.StringArrayVarP(&options.Excludes, "exclude", "x", nil, "leave this `URN` alone, with all that is inside it")
	flags.BoolVar(&options.ExcludeDependents, "exclude-dependents", false, "also leave alone what depends on the excluded")
	flags.BoolVar(&options.ExpectNoChanges, "expect-no-changes", false, "fail if anything would change")
	flags.BoolVar(&options.RunProgram, "run-program", env.RunProgram.Value(), "run the program during a refresh or a destroy (default: PULUMI_RUN_PROGRAM)")
	flags.BoolVar(&options.ShowSecrets, "show-secrets", false, "show secret values in clear")
	flags.BoolVar(&options.TakeOver, "take-over", false, "use a stack that another source deployed")
	flags.BoolVarP(&options.Approved, "yes", "y", false, "go ahead without asking")
	if kind != run.Preview {
		flags.BoolVarP(&options.SkipPreview, "skip-preview", "f", false, "do not preview first, and so allow any replacement or deletion")
	}
	return o
}

// withDeployFlags adds the flags of the operations that deploy a program.
func (o *operation) withDeployFlags() *operation {
	flags := o.command.Flags()
	flags.StringArrayVar(&o.spec.Options.Replace, "replace", nil, "replace this `URN`")
	flags.BoolVar(&o.spec.Options.AllowEmpty, "allow-empty", false, "let a program that declares no resources delete those that it had")
	flags.BoolVar(&o.spec.Existence.Create, "create", false, "create the stack even though its history or its stack file says that it exists")
	flags.StringArrayVar(&o.policyPacks, "policy-pack", nil, "check resources against the policy pack in a `FOLDER`")
	flags.StringArrayVar(&o.policyFiles, "policy-pack-config", nil, "the JSON config `FILE` of each --policy-pack, in order")
	flags.StringVar(&o.spec.SecretsProvider, "secrets-provider", "",
		"for a new stack: passphrase, or an awskms://, azurekeyvault://, gcpkms:// or hashivault:// `URL`")
	return o
}

func (o *operation) withRefresh() *operation {
	o.command.Flags().BoolVarP(&o.refresh, "refresh", "r", false, "refresh the state first")
	return o
}

func (o *operation) withContinueOnError() *operation {
	o.command.Flags().BoolVar(&o.spec.Options.ContinueOnError, "continue-on-error", env.ContinueOnError.Value(),
		"go on with other resources after one fails (default: PULUMI_CONTINUE_ON_ERROR)")
	return o
}

func (o *operation) withPreviewOnly() *operation {
	o.command.Flags().BoolVar(&o.spec.Options.PreviewOnly, "preview-only", false, "show the changes and make none")
	return o
}

func (o *operation) checkFlags() error {
	options := &o.spec.Options
	if o.command.Flags().Changed("refresh") {
		options.Refresh = &o.refresh
	}
	if options.Parallel < 0 {
		return term.Usagef("--parallel must be at least 1")
	}
	for _, target := range slices.Concat(options.Targets, options.Excludes, options.Replace) {
		if strings.HasPrefix(target, "-") {
			return term.Usagef("%s looks like a flag, but --target, --exclude and --replace each need a URN", target)
		}
		// Pulumi would accept a plain name in --exclude, and silently exclude nothing.
		if !strings.HasPrefix(target, "urn:") && !strings.Contains(target, "*") {
			return term.Usagef("%[1]q is not a URN: for the resources of that name, write '**::%[1]s'", target)
		}
	}
	if len(o.policyFiles) > 0 && len(o.policyFiles) != len(o.policyPacks) {
		return term.Usagef("give one --policy-pack-config for each --policy-pack, or none")
	}
	for i, path := range o.policyPacks {
		options.PolicyPacks = append(options.PolicyPacks, run.PolicyPack{Path: path})
		if len(o.policyFiles) > 0 {
			options.PolicyPacks[i].Config = o.policyFiles[i]
		}
	}
	// As under Pulumi's CLI, there is nothing to approve without a preview. A destroy still asks.
	options.Approved = options.Approved || (options.SkipPreview && o.spec.Operation != run.Destroy)
	if !options.Approved && !options.PreviewOnly && o.spec.Operation != run.Preview && !o.canPrompt() {
		return term.Usagef("there is no terminal to confirm the changes at: pass --yes")
	}
	return nil
}

func (o *operation) execute(command *cobra.Command, args []string) error {
	if err := o.resolveStack(args); err != nil {
		return err
	}
	if err := o.checkFlags(); err != nil {
		return err
	}
	var err error
	if o.spec.Config, err = o.config.Read(command.Context()); err != nil {
		return err
	}
	for _, key := range o.unknown {
		if _, given := o.spec.Config[key]; given || strings.Contains(key, "=") {
			return term.Usagef("--unknown takes a key that is given no value, and %s has one", strings.Split(key, "=")[0])
		}
		o.spec.Config = lo.Assign(o.spec.Config, map[string]run.Value{key: {Unknown: true}})
	}
	result, err := o.run(command.Context())
	// Changes is nil if the engine never started, and then there is no report to print.
	if !o.json || result.Changes == nil {
		return err
	}
	if result.Outputs == nil {
		result.Outputs = map[string]any{}
	}
	report := map[string]any{"revision": result.Revision, "changes": result.Changes, "outputs": result.Outputs}
	if o.spec.Operation == run.Preview || o.spec.Options.PreviewOnly {
		report["outputChanges"], report["unpreviewed"] = append([]run.Diff{}, result.OutputChanges...), append([]run.Unpreviewed{}, result.Unpreviewed...)
	}
	return errors.Join(err, term.PrintJSON(o.stdout, report))
}
