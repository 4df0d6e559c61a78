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

// PulumiOperatorLease is the Lease that Pulumi's operator holds while it runs.
const PulumiOperatorLease = "operator.pulumi.com"

var errPulumiOperatorRunning = errors.New("the Pulumi Kubernetes Operator is running")

// pulumiOperatorCheck keeps this operator idle while Pulumi's is running, since both would reconcile the same Stacks.
type pulumiOperatorCheck struct {
	reader    client.Reader
	namespace string
	recheck   time.Duration
	log       logr.Logger

	mu         sync.Mutex
	checkedAt  time.Time
	lastResult error
}

// check returns errPulumiOperatorRunning while the Lease is held in any watched namespace. It caches the answer briefly.
func (r *pulumiOperatorCheck) check(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checkedAt) < r.recheck {
		return r.lastResult
	}
	var leases coordinationv1.LeaseList
	if err := r.reader.List(ctx, &leases, client.InNamespace(r.namespace), client.MatchingFields{"metadata.name": PulumiOperatorLease}); err != nil {
		return fmt.Errorf("looking for the Lease %s: %w", PulumiOperatorLease, err)
	}
	r.checkedAt, r.lastResult = time.Now(), nil
	for _, lease := range leases.Items {
		if isHeld(lease.Spec) {
			r.lastResult = fmt.Errorf("%w: it holds the Lease %s/%s. Scale its Deployment to zero, and leave its CRDs in place",
				errPulumiOperatorRunning, lease.Namespace, lease.Name)
			r.log.Error(r.lastResult, "refusing to reconcile")
		}
	}
	return r.lastResult
}

func isHeld(lease coordinationv1.LeaseSpec) bool {
	return lease.HolderIdentity != nil && *lease.HolderIdentity != "" && lease.RenewTime != nil && lease.LeaseDurationSeconds != nil &&
		time.Since(lease.RenewTime.Time) < time.Duration(*lease.LeaseDurationSeconds)*time.Second
}
