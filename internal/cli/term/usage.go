// Package term holds what all commands share: usage errors, prompts, tables and the flags for config.
package term

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
)

// UsageError means that a command was called wrongly, as opposed to having failed.
type UsageError struct{ error }

// Usage wraps err in a UsageError.
func Usage(err error) error { return UsageError{err} }

// Usagef makes a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// CommandGroup returns a parent command for which a mistyped subcommand is a usage error. By default Cobra would print
// help and succeed.
func CommandGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	group.RunE = func(*cobra.Command, []string) error { return group.Help() }
	group.AddCommand(commands...)
	return group
}

// CheckPullPolicy checks the flag --image-pull-policy.
func CheckPullPolicy(policy string) error {
	if !slices.Contains([]corev1.PullPolicy{"", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, corev1.PullPolicy(policy)) {
		return Usagef("--image-pull-policy is %q: write Always, IfNotPresent or Never", policy)
	}
	return nil
}
