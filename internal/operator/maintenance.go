package operator

import (
	"cmp"
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// isMaintenance reports whether a run only reads: a drift check, or a read of the outputs. Such a run leaves Ready as
// it is, and dependents do not wait for it.
func isMaintenance(purpose v1.Purpose) bool {
	return purpose == v1.ForDrift || purpose == v1.ForOutputs
}

// maintain does the background tasks of a Stack that has nothing to deploy. It starts at most one run.
func (r *reconciliation) maintain(ctx context.Context) error {
	status := &r.stack.Status
	moved := status.DeployedStack != nil && !specPointsAt(r.stack, status.DeployedStack)
	if status.LastUpdate == nil || status.ProjectInfo == nil || moved || r.templatesErr != nil {
		return nil
	}
	for _, task := range []func(context.Context) error{r.retainAdoptedInputs, r.restoreOutputs, r.checkDrift} {
		if status.CurrentUpdate != nil || r.queued {
			break
		}
		if err := task(ctx); err != nil {
			return err
		}
	}
	return nil
}

// startMaintenance starts a maintenance run once the time at has come. If the run cannot be set up, it calls fail with the cause.
func (r *reconciliation) startMaintenance(ctx context.Context, next *nextRun, at time.Time, fail func(*v1.SideRun)) error {
	if time.Now().Before(at) {
		r.requeueIn(time.Until(at))
		return nil
	}
	err := inSequence(ctx, next, r.findDeployedSource, r.start)
	if stalled, is := errors.AsType[*stallError](err); is {
		fail(newSideRun(v1.CurrentUpdate{}, &run.Failure{Message: stalled.message}))
		r.requeueIn(r.maintenanceRetryDelay())
		return nil
	}
	return err
}

func (r *reconciliation) maintenanceRetryDelay() time.Duration { return 10 * r.Timing.MinResync }

func newSideRun(current v1.CurrentUpdate, failure *run.Failure) *v1.SideRun {
	return &v1.SideRun{
		Name: current.Name, Request: current.Request, Time: metav1.Now().Rfc3339Copy(),
		Error: shorten(cmp.Or(failure, &run.Failure{}).Message, maxMessageBytes),
	}
}
