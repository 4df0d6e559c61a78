package operator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RivalLease is the Lease that Pulumi's operator holds while it runs.
const RivalLease = "operator.pulumi.com"

var errRival = errors.New("the Pulumi Kubernetes Operator is running")

// rival keeps us from reconciling Stacks that Pulumi's operator is reconciling too.
type rival struct {
	reader    client.Reader
	namespace string
	recheck   time.Duration
	log       logr.Logger

	mu      sync.Mutex
	checked time.Time
	verdict error
}

// check returns errRival while the Lease is held, in any namespace that we watch.
func (r *rival) check(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) < r.recheck {
		return r.verdict
	}
	var leases coordinationv1.LeaseList
	if err := r.reader.List(ctx, &leases, client.InNamespace(r.namespace), client.MatchingFields{"metadata.name": RivalLease}); err != nil {
		return fmt.Errorf("looking for the Lease %s: %w", RivalLease, err)
	}
	r.checked, r.verdict = time.Now(), nil
	for _, lease := range leases.Items {
		if isHeld(lease.Spec) {
			r.verdict = fmt.Errorf("%w: it holds the Lease %s/%s. Scale its Deployment to zero, and leave its CRDs in place",
				errRival, lease.Namespace, lease.Name)
			r.log.Error(r.verdict, "refusing to reconcile")
		}
	}
	return r.verdict
}

func isHeld(lease coordinationv1.LeaseSpec) bool {
	return lease.HolderIdentity != nil && *lease.HolderIdentity != "" && lease.RenewTime != nil && lease.LeaseDurationSeconds != nil &&
		time.Since(lease.RenewTime.Time) < time.Duration(*lease.LeaseDurationSeconds)*time.Second
}
