package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/engine"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// invocation is a call of the engine, and the flags that every such command has.
type invocation struct {
	spec           run.Spec
	json           bool
	diff           bool
	nonInteractive bool
	color          string
	// stdout is the real standard output, since --json points os.Stdout at standard error.
	stdout io.Writer
}

func newInvocation(command *cobra.Command, operation run.Operation) *invocation {
	in := &invocation{spec: run.Spec{Operation: operation}, stdout: os.Stdout}
	flags := command.Flags()
	flags.StringVar(&in.spec.Backend, "backend", "", "where state is kept (default: PULUMI_BACKEND_URL, the project's, Pulumi's login, then ~/.stackyard/state)")
	flags.BoolVarP(&in.json, "json", "j", false, "print one JSON document, and all else on standard error")
	flags.BoolVar(&in.nonInteractive, "non-interactive", false, "never prompt, and print progress line by line")
	flags.StringVar(&in.color, "color", "auto", "colorize output: auto, always or never")
	return in
}

// addStackFlags adds the flags and the argument that name a stack.
func (in *invocation) addStackFlags(command *cobra.Command) {
	command.Args = func(_ *cobra.Command, args []string) error {
		// Cobra's own message would repeat an argument, which may be half of a mistyped secret.
		if len(args) > 1 {
			return errors.New("give at most one SOURCE; the stack follows -s, and a config value is one word, as in -c KEY=VALUE")
		}
		return nil
	}
	command.Flags().StringVarP(&in.spec.Stack, "stack", "s", "", "the stack, as STACK or PROJECT/STACK (default: PULUMI_STACK)")
	command.Flags().StringVar(&in.spec.Project, "name", "", "the project's name, in place of the program's own")
	_ = command.RegisterFlagCompletionFunc("stack", in.completeStack)
}

func (in *invocation) completeStack(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	spec := run.Spec{Operation: run.List, Backend: in.spec.Backend}
	result, _ := engine.Run(command.Context(), spec, engine.Console{Out: io.Discard, Err: io.Discard, Color: colors.Never})
	var names []string
	for _, stack := range result.Stacks {
		names = append(names, stack.Name())
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// resolveStack sets the spec's stack and source from the flags, the arguments and the environment.
func (in *invocation) resolveStack(args []string) error {
	if in.spec.Stack == "" {
		in.spec.Stack = os.Getenv("PULUMI_STACK")
	}
	if in.spec.Stack == "" {
		return term.Usagef("name the stack with -s, as in -s dev or -s PROJECT/dev")
	}
	if _, err := state.ParseName(in.spec.Stack); err != nil {
		return term.Usage(err)
	}
	if err := program.ValidateName(in.spec.Project); err != nil && in.spec.Project != "" {
		return term.Usage(err)
	}
	if len(args) > 0 {
		in.spec.Source = &run.Source{Ref: args[0]}
		return nil
	}
	deploys := in.spec.Operation == run.Up || in.spec.Operation == run.Preview
	namesProject := in.spec.Project != "" || strings.Contains(in.spec.Stack, "/")
	if deploys || !namesProject {
		in.spec.Source = &run.Source{Ref: "."}
	} else {
		in.spec.Source = workingDirProject()
	}
	return nil
}

// workingDirProject returns the working directory as an optional source if it holds a project, whose manifest may name a backend.
func workingDirProject() *run.Source {
	for _, name := range program.ManifestNames {
		if _, err := os.Stat(name); err == nil {
			return &run.Source{Ref: ".", Optional: true}
		}
	}
	return nil
}

func (in *invocation) canPrompt() bool {
	return !in.nonInteractive && term.IsTerminal(os.Stdin) && term.IsTerminal(os.Stderr)
}

func (in *invocation) console() (engine.Console, error) {
	if in.json {
		// Parts of Pulumi print straight to standard output.
		os.Stdout = os.Stderr
	}
	console := engine.Console{Out: os.Stdout, Err: os.Stderr, Diff: in.diff, Color: colors.Never}
	cmdutil.DisableInteractive = in.nonInteractive
	console.Live = cmdutil.Interactive()
	switch in.color {
	case "always":
		console.Color = colors.Always
	case "auto":
		if term.IsTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
			console.Color = colors.Always
		}
	case "never":
	default:
		return console, term.Usagef("--color must be auto, always or never")
	}
	if in.canPrompt() {
		console.Prompter = terminalPrompter{}
	}
	return console, nil
}

func (in *invocation) run(ctx context.Context) (run.Result, error) {
	console, err := in.console()
	if err != nil {
		return run.Result{}, err
	}
	ctx, console.Terminate = engine.WatchSignals(ctx)
	return engine.Run(ctx, in.spec, console)
}
