// Package outline describes a tree of commands as plain data, so that tools can read it and not link the engine.
package outline

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Command is one command that users can see.
type Command struct {
	// Path is its full name, such as "stackyard cache prune".
	Path string
	// Usage is empty for a command that only groups others.
	Usage                string
	Short, Long, Example string
	Aliases              []string
	// Flags include those of the commands above it.
	Flags []Flag
}

// Flag is one flag that users can see.
type Flag struct {
	Name, Shorthand, Type, Default, Usage string
	Required                              bool
}

// Of lists a command and all its subcommands, parents first.
func Of(command *cobra.Command) []Command {
	described := Command{
		Path: command.CommandPath(), Short: command.Short, Long: command.Long, Example: command.Example, Aliases: command.Aliases,
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddFlagSet(command.LocalFlags())
	flags.AddFlagSet(command.InheritedFlags())
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			_, usage := pflag.UnquoteUsage(flag)
			described.Flags = append(described.Flags, Flag{
				Name: flag.Name, Shorthand: flag.Shorthand, Type: flag.Value.Type(), Default: flag.DefValue, Usage: usage,
				Required: flag.Annotations[cobra.BashCompOneRequiredFlag] != nil,
			})
		}
	})
	if command.Runnable() {
		described.Usage = command.UseLine()
	}
	all := []Command{described}
	for _, below := range command.Commands() {
		if below.IsAvailableCommand() {
			all = append(all, Of(below)...)
		}
	}
	return all
}
