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

// isUpkeep reports whether a run only reads. Such a run leaves Ready as it is, and dependents do not wait for it.
func isUpkeep(purpose v1.Purpose) bool { return purpose == v1.ForDrift || purpose == v1.ForOutputs }

// upkeep looks after a Stack that has nothing to deploy just now.
func (p *pass) upkeep(ctx context.Context) error {
	status := &p.stack.Status
	moved := status.DeployedStack != nil && !names(p.stack, status.DeployedStack)
	if status.LastUpdate == nil || status.ProjectInfo == nil || moved || p.templatesErr != nil {
		return nil
	}
	for _, task := range []func(context.Context) error{p.retainFirstInputs, p.restoreOutputs, p.checkDrift} {
		if status.CurrentUpdate != nil || p.queued {
			break
		}
		if err := task(ctx); err != nil {
			return err
		}
	}
	return nil
}

// startUpkeep starts a run at its time. If the run cannot be set up, fail gets the cause.
func (p *pass) startUpkeep(ctx context.Context, next *nextRun, at time.Time, fail func(*v1.SideRun)) error {
	if time.Now().Before(at) {
		p.wakeIn(time.Until(at))
		return nil
	}
	err := through(ctx, next, p.findDeployedSource, p.start)
	if stalled, is := errors.AsType[*stall](err); is {
		fail(newSideRun(v1.CurrentUpdate{}, &run.Failure{Message: stalled.message}))
		p.wakeIn(p.upkeepRetry())
		return nil
	}
	return err
}

// upkeepRetry is the wait after upkeep has failed.
func (p *pass) upkeepRetry() time.Duration { return 10 * p.Timing.MinResync }

func newSideRun(current v1.CurrentUpdate, failure *run.Failure) *v1.SideRun {
	return &v1.SideRun{
		Name: current.Name, Request: current.Request, Time: metav1.Now().Rfc3339Copy(),
		Error: shorten(cmp.Or(failure, &run.Failure{}).Message, messageBytes),
	}
}
