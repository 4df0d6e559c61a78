package operator

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

var (
	stacksActive           = prometheus.NewDesc("stacks_active", "Stacks that the operator tracks.", nil, nil)
	programsActive         = prometheus.NewDesc("programs_active", "Programs that the operator tracks.", nil, nil)
	stacksFailing          = prometheus.NewDesc("stacks_failing", "1 if the Stack's last operation failed.", stackLabels, nil)
	stacksReconciling      = prometheus.NewDesc("stacks_reconciling", "1 if the Stack is Reconciling.", stackLabels, nil)
	stacksStalled          = prometheus.NewDesc("stacks_stalled", "1 if the Stack is Stalled.", stackLabels, nil)
	stacksAwaitingApproval = prometheus.NewDesc("stacks_awaiting_approval", "1 if the Stack has a plan that waits for approval.", stackLabels, nil)
	stacksQueued           = prometheus.NewDesc("stacks_queued", "1 if the Stack's run waits for its turn or for room.", stackLabels, nil)
	stacksDrifted          = prometheus.NewDesc("stacks_drifted", "1 if the Stack is Drifted.", stackLabels, nil)
	stackLabels            = []string{"namespace", "name"}
)

// collector computes the gauges from the cache at each scrape, so that none can go stale or outlive its Stack.
type collector struct{ cached client.Reader }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{
		stacksActive, programsActive, stacksFailing, stacksReconciling, stacksStalled, stacksAwaitingApproval, stacksQueued, stacksDrifted,
	} {
		out <- gauge
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var programs metav1.PartialObjectMetadataList
	programs.SetGroupVersionKind(v1.GroupVersion.WithKind("ProgramList"))
	if c.cached.List(ctx, &programs, client.UnsafeDisableDeepCopy) == nil {
		out <- prometheus.MustNewConstMetric(programsActive, prometheus.GaugeValue, float64(len(programs.Items)))
	}
	var stacks v1.StackList
	if c.cached.List(ctx, &stacks, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	out <- prometheus.MustNewConstMetric(stacksActive, prometheus.GaugeValue, float64(len(stacks.Items)))
	for _, stack := range stacks.Items {
		for gauge, holds := range map[*prometheus.Desc]bool{
			stacksFailing:          stack.Status.LastUpdate != nil && stack.Status.LastUpdate.State == v1.Failed,
			stacksReconciling:      meta.IsStatusConditionTrue(stack.Status.Conditions, v1.Reconciling),
			stacksStalled:          isStalled(&stack),
			stacksAwaitingApproval: readyReason(&stack) == v1.AwaitingApproval,
			stacksQueued:           readyReason(&stack) == v1.Queued,
			stacksDrifted:          meta.IsStatusConditionTrue(stack.Status.Conditions, v1.Drifted),
		} {
			value := 0.0
			if holds {
				value = 1
			}
			out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, stack.Namespace, stack.Name)
		}
	}
}

func metricsOptions(options Options) metricsserver.Options {
	served := metricsserver.Options{BindAddress: cmp.Or(options.MetricsAddress, "0")}
	if !options.InsecureMetrics {
		served.SecureServing, served.FilterProvider = true, requireMetricsReader
	}
	return served
}

// requireMetricsReader admits only bearer tokens that RBAC allows to get the request's path. Controller-runtime's own
// filter would link most of an API server into a binary that every runner's pod has to copy.
func requireMetricsReader(cluster *rest.Config, httpClient *http.Client) (metricsserver.Filter, error) {
	reviews, err := client.New(cluster, client.Options{HTTPClient: httpClient})
	return func(log logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			status, err := authorizeMetricsRequest(reviews, request)
			if err != nil {
				log.Error(err, "reviewing a request for metrics")
			}
			if status != http.StatusOK {
				http.Error(response, http.StatusText(status), status)
				return
			}
			next.ServeHTTP(response, request)
		}), nil
	}, err
}

func authorizeMetricsRequest(reviews client.Client, request *http.Request) (status int, err error) {
	token, isBearer := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	if !isBearer || token == "" {
		return http.StatusUnauthorized, nil
	}
	identity := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := reviews.Create(request.Context(), identity); err != nil {
		return http.StatusInternalServerError, err
	} else if !identity.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user := identity.Status.User
	access := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: request.URL.Path, Verb: "get"},
	}}
	for key, value := range user.Extra {
		access.Spec.Extra[key] = authorizationv1.ExtraValue(value)
	}
	if err := reviews.Create(request.Context(), access); err != nil {
		return http.StatusInternalServerError, err
	} else if !access.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
