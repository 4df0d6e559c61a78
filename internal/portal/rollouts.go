package portal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// The statuses of a rollout, beside Running and Cancelled.
const (
	Previewing = "previewing"
	// Previewed waits to be started.
	Previewed = "previewed"
	Paused    = "paused"
	// Stopped means that an instance failed or would have lost something unforeseen, or that the version was deprecated.
	Stopped  = "stopped"
	Finished = "finished"
)

// What a rollout's preview finds for an instance.
const (
	VerdictUnchanged  = "unchanged"
	VerdictUpdates    = "updates"
	VerdictRemoves    = "replaces-or-deletes"
	VerdictNeedsInput = "needs-input"
	VerdictFails      = "fails"
)

// The statuses of an instance in a rollout, beside Previewing, Deploying and Failed.
const (
	// Pending has not yet been previewed, and Waiting has.
	Pending = "pending"
	Waiting = "waiting"
	Done    = "done"
	Skipped = "skipped"
)

const (
	canaryDefault   = 1
	waveSizeDefault = 10
	everyRow        = math.MaxInt32
)

var openRollouts = []string{Previewing, Previewed, Running, Paused, Stopped}

// Rollout takes the instances of one template to one version.
type Rollout struct {
	ID        int64          `json:"id"`
	Template  string         `json:"template"`
	Target    string         `json:"target,omitempty"`
	Version   string         `json:"version"`
	Status    string         `json:"status" enum:"previewing,previewed,running,paused,stopped,finished,cancelled"`
	Message   string         `json:"message,omitempty" doc:"Why it stopped"`
	AskedBy   string         `json:"askedBy"`
	CreatedAt time.Time      `json:"createdAt"`
	UpdatedAt time.Time      `json:"updatedAt"`
	Verdicts  map[string]int `json:"verdicts" doc:"Its instances, counted by what their previews found"`
	Statuses  map[string]int `json:"statuses" doc:"Its instances, counted by status"`
}

// Active reports whether the rollout will go on without anyone's help, approvals aside.
func (r Rollout) Active() bool { return r.Status == Previewing || r.Status == Running }

// RolloutDetail is a rollout with its instances.
type RolloutDetail struct {
	Rollout
	Members []RolloutMember `json:"members" doc:"By wave and name"`
}

// RolloutMember is one instance's part in a rollout.
type RolloutMember struct {
	Instance    string `json:"instance"`
	FromVersion string `json:"fromVersion"`
	Verdict     string `json:"verdict,omitempty" enum:"unchanged,updates,replaces-or-deletes,needs-input,fails"`
	Wave        int    `json:"wave,omitempty" doc:"The first is the canary"`
	Status      string `json:"status" enum:"pending,previewing,waiting,deploying,done,failed,skipped"`
	Message     string `json:"message,omitempty"`
	PreviewRun  int64  `json:"previewRun,omitempty"`
	DeployRun   int64  `json:"deployRun,omitempty"`
}

// RolloutRequest asks for a version to be previewed against every deployed instance of a template that is on another.
type RolloutRequest struct {
	Template string `json:"template"`
	Version  string `json:"version,omitempty" doc:"The default is the latest"`
	Target   string `json:"target,omitempty" doc:"Only the instances on this target"`
}

// WavePlan says how a previewed rollout is to proceed.
type WavePlan struct {
	Canary        int  `json:"canary,omitempty" minimum:"0" doc:"The size of the first wave. The default is 1"`
	WaveSize      int  `json:"waveSize,omitempty" minimum:"0" doc:"The default is 10"`
	AllowRemovals bool `json:"allowRemovals,omitempty" doc:"Include instances whose previews replace or delete something"`
}

func viewRollout(ctx context.Context, reader store.Reader, r *store.Rollout) (Rollout, error) {
	view := Rollout{
		ID: r.ID, Template: r.Template, Target: r.Target, Version: r.Version, Status: r.Status, Message: r.Message, AskedBy: r.AskedBy,
		CreatedAt: r.CreatedAt.Time(), UpdatedAt: r.UpdatedAt.Time(), Verdicts: map[string]int{}, Statuses: map[string]int{},
	}
	tallies, err := reader.Tallies(ctx, r.ID)
	for _, tally := range tallies {
		if view.Statuses[tally.Status] += tally.Count; tally.Verdict != "" {
			view.Verdicts[tally.Verdict] += tally.Count
		}
	}
	return view, err
}

// Rollouts lists the latest, newest first.
func (p *Portal) Rollouts(ctx context.Context, caller *Caller) ([]Rollout, error) {
	if err := caller.mustAdminister("see rollouts"); err != nil {
		return nil, err
	}
	rollouts, err := p.store.Rollouts(ctx, 50)
	views := make([]Rollout, len(rollouts))
	for i := 0; i < len(views) && err == nil; i++ {
		views[i], err = viewRollout(ctx, p.store.Reader, &rollouts[i])
	}
	return views, err
}

func findRollout(ctx context.Context, reader store.Reader, caller *Caller, id int64) (*store.Rollout, error) {
	if err := caller.mustAdminister("see or steer a rollout"); err != nil {
		return nil, err
	}
	rollout, err := store.Get[store.Rollout](ctx, reader, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, notFound("There is no rollout %d. `stackyard rollout list` shows those that there are.", id)
	}
	return rollout, err
}

// Rollout describes one rollout.
func (p *Portal) Rollout(ctx context.Context, caller *Caller, id int64) (detail RolloutDetail, err error) {
	rollout, err := findRollout(ctx, p.store.Reader, caller, id)
	if err != nil {
		return detail, err
	}
	if detail.Rollout, err = viewRollout(ctx, p.store.Reader, rollout); err != nil {
		return detail, err
	}
	members, err := p.store.Members(ctx, id, everyRow)
	for i := 0; i < len(members) && err == nil; i++ {
		if members[i].Status != Deploying {
			continue
		}
		var r *store.Run
		if r, err = store.Get[store.Run](ctx, p.store.Reader, members[i].DeployRun); err == nil && r.Status == AwaitingApproval {
			members[i].Message = "Its run is waiting for approval."
		}
	}
	detail.Members = viewAll(members, func(m store.Member) RolloutMember {
		return RolloutMember{m.Name, m.FromVersion, m.Verdict, m.Wave, m.Status, m.Message, m.PreviewRun, m.DeployRun}
	})
	return detail, err
}

// PreviewRollout begins a rollout's previews. Nothing changes until it is started.
func (p *Portal) PreviewRollout(ctx context.Context, caller *Caller, request RolloutRequest) (view Rollout, err error) {
	if err := caller.mustAdminister("roll a version out"); err != nil {
		return view, err
	}
	template, err := p.offered(ctx, caller, request.Template, cmp.Or(request.Version, Latest))
	if err != nil {
		return view, err
	}
	if request.Target != "" && p.catalog().Target(request.Target) == nil {
		return view, invalid("target", "The catalog has no target %q.", request.Target)
	}
	version, err := findOrderable(caller, template, request.Version)
	if err != nil {
		return view, err
	}
	rollout := &store.Rollout{
		Template: template.Name, Target: request.Target, Version: version.Name, Status: Previewing,
		AskedBy: caller.Name, AskerID: caller.ID, CreatedAt: p.store.Now(), UpdatedAt: p.store.Now(),
	}
	if rollout.ReleaseID, err = p.keepRelease(ctx, caller, template, version); err != nil {
		return view, err
	}
	err = p.write(ctx, func(tx *store.Tx) error {
		if err := enrol(ctx, tx, rollout); err != nil {
			return err
		}
		if view, err = viewRollout(ctx, tx.Reader, rollout); err != nil {
			return err
		}
		return tx.Audit(ctx, caller.entry("rollout-previewed", describeRollout(rollout)))
	})
	return view, err
}

func describeRollout(r *store.Rollout) string {
	return fmt.Sprintf("rollout %d, of %s %s", r.ID, r.Template, r.Version)
}

// enrol stores a new rollout with its members, in place of any over the same instances that was never started.
func enrol(ctx context.Context, tx *store.Tx, rollout *store.Rollout) error {
	open, err := tx.Rollouts(ctx, everyRow, openRollouts...)
	if err != nil {
		return err
	}
	if rollout.ID, err = tx.NextID(ctx, rollout); err != nil {
		return err
	}
	for _, other := range open {
		if other.Template != rollout.Template || (other.Target != rollout.Target && other.Target != "" && rollout.Target != "") {
			continue
		}
		if other.Status != Previewed {
			return conflict("Rollout %d of %s is %s. Let it finish, or cancel it, first.", other.ID, other.Template, other.Status)
		}
		other.Status, other.Message = Cancelled, fmt.Sprintf("Rollout %d took its place.", rollout.ID)
		if err := tx.Put(ctx, other); err != nil {
			return err
		}
	}
	instances, err := tx.Instances(ctx, store.InstanceFilter{Scope: store.Scope{All: true}, Template: rollout.Template, Target: rollout.Target}, everyRow)
	if err != nil {
		return err
	}
	records := []store.Record{rollout}
	for _, i := range instances {
		if i.Deployed != 0 && i.Version != rollout.Version {
			records = append(records, store.Member{
				ID: store.MemberID(rollout.ID, i.ID), RolloutID: rollout.ID, InstanceID: i.ID, Name: i.Name, FromVersion: i.Version, Status: Pending,
			})
		}
	}
	if len(records) == 1 {
		return conflict("No deployed instance of %s is on another version than %s, so there is nothing to roll out.", rollout.Template, rollout.Version)
	}
	return tx.Put(ctx, records...)
}

// steerRollout moves a rollout from one of some statuses to another.
func (p *Portal) steerRollout(ctx context.Context, caller *Caller, id int64, done string, from []string, to string, do func(*store.Tx, *store.Rollout) error) (view Rollout, err error) {
	err = p.write(ctx, func(tx *store.Tx) error {
		rollout, err := findRollout(ctx, tx.Reader, caller, id)
		if err != nil {
			return err
		}
		if !slices.Contains(from, rollout.Status) {
			return conflict("Rollout %d cannot be %s, as it is %s.", id, done, rollout.Status)
		}
		rollout.Status, rollout.Message, rollout.UpdatedAt = to, "", p.store.Now()
		if err := tx.Put(ctx, rollout); err != nil {
			return err
		}
		if err := do(tx, rollout); err != nil {
			return err
		}
		if view, err = viewRollout(ctx, tx.Reader, rollout); err != nil {
			return err
		}
		return tx.Audit(ctx, caller.entry("rollout-"+done, describeRollout(rollout)))
	})
	return view, err
}

// StartRollout deploys a canary and then waves. It skips the instances that need input or whose previews failed.
func (p *Portal) StartRollout(ctx context.Context, caller *Caller, id int64, plan WavePlan) (Rollout, error) {
	return p.steerRollout(ctx, caller, id, "started", []string{Previewed}, Running, func(tx *store.Tx, rollout *store.Rollout) error {
		if plan.Canary < 0 {
			return invalid("canary", "Give a number of at least 1.")
		} else if plan.WaveSize < 0 {
			return invalid("waveSize", "Give a number of at least 1.")
		}
		members, err := tx.Members(ctx, id, everyRow, Waiting)
		if err != nil {
			return err
		}
		// A canary that changes nothing would prove nothing, and one that loses something would be no place to learn.
		order := []string{VerdictUpdates, VerdictUnchanged, VerdictRemoves}
		slices.SortStableFunc(members, func(a, b store.Member) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) })
		wave, room := 1, cmp.Or(plan.Canary, canaryDefault)
		for _, member := range members {
			if member.Verdict == VerdictRemoves && !plan.AllowRemovals {
				member.Status, member.Message = Skipped, "Its preview replaces or deletes something."
			} else {
				if room == 0 {
					wave, room = wave+1, cmp.Or(plan.WaveSize, waveSizeDefault)
				}
				member.Wave, room = wave, room-1
			}
			if err := tx.Put(ctx, member); err != nil {
				return err
			}
		}
		rollout.AskedBy, rollout.AskerID = caller.Name, caller.ID
		return tx.Put(ctx, rollout)
	})
}

// PauseRollout lets the deployments that are applying finish, and begins no more.
func (p *Portal) PauseRollout(ctx context.Context, caller *Caller, id int64) (Rollout, error) {
	return p.steerRollout(ctx, caller, id, "paused", []string{Running}, Paused, func(tx *store.Tx, rollout *store.Rollout) error {
		return p.recall(ctx, tx, rollout)
	})
}

// ResumeRollout goes on with a paused or stopped rollout. It tries the instances that failed again, or skips them.
func (p *Portal) ResumeRollout(ctx context.Context, caller *Caller, id int64, skipFailed bool) (Rollout, error) {
	return p.steerRollout(ctx, caller, id, "resumed", []string{Paused, Stopped}, Running, func(tx *store.Tx, _ *store.Rollout) error {
		failed, err := tx.Members(ctx, id, everyRow, Failed)
		for i := 0; i < len(failed) && err == nil; i++ {
			if failed[i].Status = Waiting; skipFailed {
				failed[i].Status = Skipped
			}
			err = tx.Put(ctx, failed[i])
		}
		return err
	})
}

// CancelRollout ends a rollout. The instances that it has upgraded stay so.
func (p *Portal) CancelRollout(ctx context.Context, caller *Caller, id int64) (Rollout, error) {
	return p.steerRollout(ctx, caller, id, "cancelled", openRollouts, Cancelled, func(tx *store.Tx, rollout *store.Rollout) error {
		return p.recall(ctx, tx, rollout)
	})
}
