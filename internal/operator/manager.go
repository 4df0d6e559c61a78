// Package operator reconciles Stacks and Programs.
//
// It holds no tenant's code, credentials or files for longer than one pass: runs happen in Jobs,
// and the Stack's status records all that a restarted operator needs.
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
	// Image has stackyard on its PATH. Init containers bring it into each runner's pod.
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
	// Recheck is the timer behind every wait for something else.
	Recheck time.Duration
	// Patience is how long Kubernetes gets to sort a pod out before the Stack reports it.
	Patience time.Duration
	// StartLimit is how long a runner may be kept from starting before its run fails.
	StartLimit time.Duration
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
		Patience:     cmp.Or(o.Timing.Patience, 2*time.Minute),
		StartLimit:   cmp.Or(o.Timing.StartLimit, 15*time.Minute),
	}
	return o
}

// NewScheme knows Kubernetes' own types and ours.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme))
}

// Run reconciles until ctx ends. Runs in flight go on, for the next operator to find.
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
		rival: &rival{reader: live, namespace: options.Namespace, recheck: options.Timing.Recheck / 3, log: options.Logger},
		jobs: &job.Jobs{
			Client: live, Pods: core, Image: options.Image, ImagePullPolicy: options.ImagePullPolicy,
			RunnerImage: options.RunnerImage, MaxRunTime: options.MaxRunTime, Patience: options.Timing.Patience,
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
		(&programReconciler{live: live, rival: stacks.rival}).register(mgr),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("cache", func(request *http.Request) error {
			return mgr.GetCache().List(request.Context(), &v1.StackList{}, client.Limit(1))
		}),
		mgr.AddReadyzCheck("sole-operator", func(request *http.Request) error { return stacks.rival.check(request.Context()) }),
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
		DefaultTransform: shrink, ReaderFailOnMissingInformer: true,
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
		// A process may run one operator after another.
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
}

// shrink drops the bulk of a cached object. The cache only wakes and counts Stacks: each pass reads its own afresh.
func shrink(cached any) (any, error) {
	object, ok := cached.(client.Object)
	if !ok {
		return cached, nil
	}
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	delete(object.GetAnnotations(), planAnnotation)
	if stack, ok := object.(*v1.Stack); ok {
		stack.Status.Outputs, stack.Spec.Config, stack.Spec.Secrets, stack.Spec.WorkspaceTemplate = nil, nil, nil, nil
		stack.Status.Plan = nil
	}
	return object, nil
}
