// Package stackcmd has the commands that work on a Stack in a Kubernetes cluster.
package stackcmd

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/operator"
)

// Command is `stackyard stack`.
func Command() *cobra.Command {
	return term.CommandGroup("stack", "Read and approve the plan of a Kubernetes Stack, or repair it", planCommand(), approveCommand(), repairCommand())
}

// stackClient is one command's connection to the cluster, with the Stack that it works on.
type stackClient struct {
	ctx     context.Context
	out     io.Writer
	cluster client.Client
	stack   *v1.Stack
}

// withStack makes a command take a Stack's name, and find its cluster as kubectl does.
func withStack(command *cobra.Command, do func(stackClient) error) *cobra.Command {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	flags := command.Flags()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "a kubeconfig file (default: KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&overrides.CurrentContext, "context", "", "the kubeconfig's context (default: its current one)")
	flags.StringVarP(&overrides.Context.Namespace, "namespace", "n", "", "the Stack's namespace (default: the context's)")
	command.Args = cobra.ExactArgs(1)
	command.RunE = func(command *cobra.Command, args []string) error {
		c := stackClient{ctx: command.Context(), out: command.OutOrStdout(), stack: &v1.Stack{}}
		loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
		config, err := loaded.ClientConfig()
		if err != nil {
			return fmt.Errorf("there is no cluster to ask (%w): pass --kubeconfig, or set KUBECONFIG", err)
		}
		namespace, _, err := loaded.Namespace()
		if err != nil {
			return err
		}
		scheme, err := operator.NewScheme()
		if err != nil {
			return err
		}
		if c.cluster, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
			return err
		}
		if err := c.cluster.Get(c.ctx, client.ObjectKey{Namespace: namespace, Name: args[0]}, c.stack); err != nil {
			return fmt.Errorf("reading Stack %s in namespace %s: %w", args[0], namespace, err)
		}
		return do(c)
	}
	return command
}

func (c stackClient) printLine(format string, args ...any) {
	_, _ = fmt.Fprintf(c.out, format+"\n", args...)
}

func (c stackClient) annotate(name, value string) error {
	before := c.stack.DeepCopy()
	metav1.SetMetaDataAnnotation(&c.stack.ObjectMeta, name, value)
	return c.cluster.Patch(c.ctx, c.stack, client.MergeFrom(before))
}

// describeCondition says what the Stack is doing now, to explain why a command does not apply.
func (c stackClient) describeCondition() string {
	for _, kind := range []string{v1.Stalled, v1.Reconciling, v1.Ready} {
		found := meta.FindStatusCondition(c.stack.Status.Conditions, kind)
		if found != nil && found.Status == metav1.ConditionTrue && c.stack.Status.ObservedGeneration == c.stack.Generation {
			return fmt.Sprintf("It is %s: %s", kind, term.OneLine(found.Message))
		}
	}
	return "The operator has yet to look at it"
}
