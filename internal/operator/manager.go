// Package operator reconciles Stacks and Programs.
//
// The operator keeps no tenant's code, credentials or files beyond one reconciliation. Runs happen in Jobs, and the
// Stack's status records all that a restarted operator needs. Start reading at reconciler.go.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/network"
)

// Name is the operator's name in events and for its Lease.
const Name = "stackyard-operator"

// Defaults for Options.
const (
	WorkersDefault    = 16
	MaxRunTimeDefault = 2 * time.Hour
	// MaxConcurrentRunsDefault keeps a change to many Stacks from filling a small cluster with pods.
	MaxConcurrentRunsDefault = 20
)

// Options configure an operator.
type Options struct {
	// Image must have stackyard on its PATH. An init container copies that binary into each runner's pod.
	Image           string
	ImagePullPolicy corev1.PullPolicy
	// PullSecrets are copied into a Stack's namespace for the length of each run.
	PullSecrets []client.ObjectKey
	// RunnerImage replaces Pulumi's images for Stacks that name none.
	RunnerImage string
	// Namespace, if set, is the only one that is watched.
	Namespace string
	// Guard limits the git hosts that the operator contacts.
	Guard network.Guard
	// KnownHosts is for SSH keys whose Secret has no known_hosts of its own.
	KnownHosts []byte
	// FetchEnv is passed to the container that fetches each source.
	FetchEnv   []corev1.EnvVar
	Workers    int
	MaxRunTime time.Duration
	// MaxConcurrentRuns counts over all namespaces.
	MaxConcurrentRuns int

	LeaderElection bool
	// LeaderElectionNamespace is by default the operator's own.
	LeaderElectionNamespace string
	// MetricsAddress and HealthAddress are empty to serve nothing.
	MetricsAddress, HealthAddress string
	// InsecureMetrics serves metrics over HTTP to anyone.
	InsecureMetrics bool

	Timing Timing
	Logger logr.Logger
}

// Timing holds the operator's periods. A zero field means its default.
type Timing struct {
	// FirstRetry is the wait after a first failure. Each later one is three times as long.
	FirstRetry time.Duration
	// MinResync is the default and the floor of resyncs and branch polls.
	MinResync time.Duration
	// Recheck is how often a Stack that waits for something outside the operator is reconciled again.
	Recheck time.Duration
	// StuckTimeout is how long Kubernetes gets to resolve a pod's problem before the Stack reports it.
	StuckTimeout time.Duration
	// StartTimeout is how long a runner may be kept from starting before its run fails.
	StartTimeout time.Duration
	// DestroyDelay is the time between a Stack's deletion and its destroy.
	DestroyDelay time.Duration
}

func (o Options) withDefaults() Options {
	o.Workers, o.MaxRunTime = cmp.Or(o.Workers, WorkersDefault), cmp.Or(o.MaxRunTime, MaxRunTimeDefault)
	o.MaxConcurrentRuns = cmp.Or(o.MaxConcurrentRuns, MaxConcurrentRunsDefault)
	o.Timing = Timing{
		DestroyDelay: cmp.Or(o.Timing.DestroyDelay, 5*time.Second),
		FirstRetry:   cmp.Or(o.Timing.FirstRetry, 10*time.Second),
		MinResync:    cmp.Or(o.Timing.MinResync, time.Minute),
		Recheck:      cmp.Or(o.Timing.Recheck, 30*time.Second),
		StuckTimeout: cmp.Or(o.Timing.StuckTimeout, 2*time.Minute),
		StartTimeout: cmp.Or(o.Timing.StartTimeout, 15*time.Minute),
	}
	return o
}

// NewScheme knows Kubernetes' own types and ours.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme))
}

// Run reconciles until ctx ends. Runs in flight go on in their Jobs, and the next operator picks them up.
func Run(ctx context.Context, cluster *rest.Config, options Options) error {
	options = options.withDefaults()
	mgr, err := newManager(cluster, options)
	if err != nil {
		return explainSetup(err)
	}
	live, err := client.New(cluster, client.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(), FieldOwner: Name,
	})
	if err != nil {
		return err
	}
	core, err := corev1client.NewForConfigAndClient(cluster, mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	stacks := &stackReconciler{
		Options: options, live: live, cached: mgr.GetCache(), recorder: mgr.GetEventRecorder(Name),
		pulumiOperator: &pulumiOperatorCheck{reader: live, namespace: options.Namespace, recheck: options.Timing.Recheck / 3, log: options.Logger},
		jobs: &job.Jobs{
			Client: live, Pods: core, Image: options.Image, ImagePullPolicy: options.ImagePullPolicy,
			RunnerImage: options.RunnerImage, MaxRunTime: options.MaxRunTime, StuckTimeout: options.Timing.StuckTimeout,
		},
	}
	if err := stacks.register(ctx, mgr); err != nil {
		return explainSetup(err)
	}
	if options.MetricsAddress != "" {
		gauges := collector{cached: mgr.GetCache()}
		if err := metrics.Registry.Register(gauges); err != nil {
			return err
		}
		defer metrics.Registry.Unregister(gauges)
	}
	err = errors.Join(
		(&programReconciler{live: live, pulumiOperator: stacks.pulumiOperator}).register(mgr),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("cache", func(request *http.Request) error {
			return mgr.GetCache().List(request.Context(), &v1.StackList{}, client.Limit(1))
		}),
		mgr.AddReadyzCheck("sole-operator", func(request *http.Request) error { return stacks.pulumiOperator.check(request.Context()) }),
	)
	if err != nil {
		return explainSetup(err)
	}
	return mgr.Start(ctx)
}

func explainSetup(err error) error {
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%w\nInstall the CRDs first: stackyard install | kubectl apply -f -", err)
	}
	return fmt.Errorf("starting the operator: %w", err)
}

func newManager(cluster *rest.Config, options Options) (manager.Manager, error) {
	scheme, err := NewScheme()
	if err != nil {
		return nil, err
	}
	// Of these kinds, only the metadata of our own objects is ever cached.
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{managedByLabel: managedByValue})}
	caching := cache.Options{
		DefaultTransform: trimCachedObject, ReaderFailOnMissingInformer: true,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}: ours, &batchv1.Job{}: ours, &corev1.Secret{}: ours, &corev1.ConfigMap{}: ours,
		},
	}
	if options.Namespace != "" {
		caching.DefaultNamespaces = map[string]cache.Config{options.Namespace: {}}
	}
	return manager.New(cluster, manager.Options{
		Scheme: scheme, Logger: options.Logger, Cache: caching,
		Metrics: metricsOptions(options), HealthProbeBindAddress: options.HealthAddress,
		LeaderElection: options.LeaderElection, LeaderElectionID: Name, LeaderElectionNamespace: options.LeaderElectionNamespace,
		LeaderElectionReleaseOnCancel: true,
		// With the default of 10 seconds, the operator would exit whenever the API server is that slow.
		RenewDeadline: new(30 * time.Second), LeaseDuration: new(35 * time.Second),
		// Tests start several operators in one process, and so reuse the controllers' names.
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
}

// trimCachedObject drops the large fields of an object before it is cached. The cache serves only to queue and count
// Stacks: each reconciliation reads its own Stack from the API server.
func trimCachedObject(cached any) (any, error) {
	object, ok := cached.(client.Object)
	if !ok {
		return cached, nil
	}
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	delete(object.GetAnnotations(), fetchAnnotation)
	if stack, ok := object.(*v1.Stack); ok {
		stack.Status.Outputs, stack.Spec.Config, stack.Spec.Secrets, stack.Spec.WorkspaceTemplate = nil, nil, nil, nil
		stack.Status.Plan = nil
	}
	return object, nil
}
