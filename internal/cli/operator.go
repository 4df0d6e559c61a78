package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/operator"
)

// sourceLimits are the variables that the operator passes on from its own environment to every fetch container.
var sourceLimits = []string{"STACKYARD_MAX_SOURCE_BYTES", "STACKYARD_MAX_SOURCE_ENTRIES", "FLUX_MAX_UNTAR_SIZE_BYTES"}

func operatorCommand() *cobra.Command {
	var options operator.Options
	var kubeconfig, knownHosts string
	var pullSecrets []string
	var secureMetrics bool
	command := &cobra.Command{
		Use:   "operator",
		Short: "Run the Kubernetes operator, which deploys Stack resources",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if err := term.CheckPullPolicy(string(options.ImagePullPolicy)); err != nil {
				return err
			}
			if options.Workers < 1 || options.MaxConcurrentRuns < 1 || options.MaxRunTime <= 0 {
				return term.Usagef("--workers, --max-concurrent-runs and --max-run-time must be more than zero")
			}
			if options.KnownHosts, err = readKnownHosts(knownHosts); err != nil {
				return err
			}
			options.InsecureMetrics = !secureMetrics
			return runOperator(command, kubeconfig, pullSecrets, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "a kubeconfig file (default: KUBECONFIG, ~/.kube/config, or the pod's service account)")
	flags.StringVar(&options.Image, "image", "", "an image with stackyard on its PATH, which is copied into each runner's pod (required)")
	flags.StringArrayVar(&pullSecrets, "image-pull-secret", nil, "the `NAME` of a Secret in the operator's namespace, which each run gets a copy of to pull images")
	flags.IntVar(&options.MaxConcurrentRuns, "max-concurrent-runs", operator.MaxConcurrentRunsDefault, "how many runs may be in flight at once; the rest wait their turn")
	flags.StringVar((*string)(&options.ImagePullPolicy), "image-pull-policy", "", "the pull policy of --image: Always, IfNotPresent or Never")
	flags.StringVar(&options.RunnerImage, "runner-image", "", "the image of Stacks that name none, in place of Pulumi's")
	flags.StringVarP(&options.Namespace, "namespace", "n", "", "the only namespace to serve (default: all)")
	flags.StringSliceVar(&options.Guard.AllowedHosts, "allowed-git-hosts", nil, "the only git hosts that Stacks may name, such as github.com,*.example.com")
	flags.StringVar(&knownHosts, "ssh-known-hosts", "", "a known_hosts file for git (default: SSH_KNOWN_HOSTS, or /etc/ssh/ssh_known_hosts)")
	flags.IntVar(&options.Workers, "workers", operator.WorkersDefault, "how many Stacks are looked at at once; runs hold no worker")
	flags.DurationVar(&options.MaxRunTime, "max-run-time", operator.MaxRunTimeDefault, "how long a run may last, unless its Stack sets STACKYARD_MAX_RUN_TIME")
	flags.BoolVar(&options.LeaderElection, "leader-elect", false, "reconcile only while holding the Lease "+operator.Name)
	flags.StringVar(&options.LeaderElectionNamespace, "leader-election-namespace", "", "the namespace of that Lease (default: the operator's own)")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", "", "where to serve /metrics, such as :8383")
	flags.BoolVar(&secureMetrics, "metrics-secure", true, "serve metrics over HTTPS, and only to tokens that may get /metrics")
	flags.StringVar(&options.HealthAddress, "health-probe-bind-address", "", "where to serve /healthz and /readyz, such as :8081")
	return command
}

func runOperator(command *cobra.Command, kubeconfig string, pullSecrets []string, options operator.Options) error {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	cluster, err := loaded.ClientConfig()
	if err != nil {
		return fmt.Errorf("there is no cluster to serve (%w): pass --kubeconfig, or run in a pod as `stackyard install` sets up", err)
	}
	// Turn off client-side rate limiting, and rely on the API server's priority and fairness.
	cluster.QPS = -1
	if options.Image == "" {
		return term.Usagef("pass --image: runners' pods get their stackyard binary from it")
	}
	own, _, err := loaded.Namespace()
	if err != nil {
		return err
	}
	options.LeaderElectionNamespace = cmp.Or(options.LeaderElectionNamespace, own)
	for _, name := range pullSecrets {
		options.PullSecrets = append(options.PullSecrets, client.ObjectKey{Namespace: own, Name: name})
	}
	for _, name := range sourceLimits {
		if value := os.Getenv(name); value != "" {
			options.FetchEnv = append(options.FetchEnv, corev1.EnvVar{Name: name, Value: value})
		}
	}
	options.Logger = logr.FromSlogHandler(slog.NewJSONHandler(command.ErrOrStderr(), nil))
	log.SetLogger(options.Logger)
	klog.SetLogger(options.Logger)
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return operator.Run(ctx, cluster, options)
}

func readKnownHosts(given string) ([]byte, error) {
	given = cmp.Or(given, os.Getenv("SSH_KNOWN_HOSTS"))
	content, err := os.ReadFile(cmp.Or(given, "/etc/ssh/ssh_known_hosts"))
	if err != nil && (given != "" || !errors.Is(err, fs.ErrNotExist)) {
		return nil, fmt.Errorf("reading the known SSH hosts: %w", err)
	}
	return content, nil
}
