package portal_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

// wish is what a person meant by a request. The test records it independently of the portal.
type wish struct {
	// edits has the version under the key "version".
	edits   values
	authors []string
	// mayRemove and mayDisplace are what the request's people have agreed to.
	mayRemove   bool
	mayDisplace []int64
	// isOwnPreviewOf names the person whose later requests may supersede this one without asking.
	isOwnPreviewOf string
}

// game plays random moves by several people on one instance, and checks the portal's promises after each.
type game struct {
	*portaltest.Sim
	random *rand.Rand
	people []*auth.Caller
	stack  *portaltest.Stack

	wishes map[int64]*wish
	runs   map[int64]model.Run
	// deployed adds up the wishes of the runs that succeeded. history has it for each of their revisions.
	deployed values
	history  map[int]values
	// working is the run of the runner that last began, and touched and removed the stack's counts before that.
	working          int64
	touched, removed int
	// unfinished says that a runner has changed the stack, or been lost, since the last deployment.
	unfinished, drifted bool
	tally               map[string]int
}

var errRestart = errors.New("the server stopped")

func pick[T any](g *game, items ...T) T { return items[g.random.IntN(len(items))] }

func (g *game) chance(percent int) bool { return g.random.IntN(100) < percent }

// accepted reports whether the portal accepted a move. A refusal is allowed, but an internal error fails the test.
func (g *game) accepted(move string, err error) bool {
	if _, isRefusal := errors.AsType[*model.Error](err); !isRefusal {
		require.NoError(g.T, err, move)
		g.tally[move]++
	}
	return err == nil
}

func (g *game) runsThat(wanted func(model.Run) bool) []model.Run {
	return slices.SortedFunc(maps.Values(lo.PickBy(g.runs, func(_ int64, r model.Run) bool { return wanted(r) })),
		func(a, b model.Run) int { return cmp.Compare(a.ID, b.ID) })
}

func (g *game) request(caller *auth.Caller) {
	w := &wish{edits: values{}, mayRemove: g.chance(30)}
	request := model.ChangeRequest{RequestOptions: model.RequestOptions{Preview: g.chance(30), AllowRemovals: w.mayRemove}, RepairDrift: g.chance(10)}
	unfulfilled := g.runsThat(func(r model.Run) bool {
		return r.Kind == model.KindDeploy && !r.Active() && g.history[r.Revision] == nil
	})
	switch present := g.Show("db").Deployed.Number; {
	case len(unfulfilled) > 0 && g.chance(30):
		earlier := pick(g, unfulfilled...)
		request.From, w.edits = earlier.Revision, maps.Clone(g.wishes[earlier.ID].edits)
		w.authors = slices.Clone(g.wishes[earlier.ID].authors)
	case g.chance(15):
		if request.From = pick(g, slices.Sorted(maps.Keys(g.history))...); request.From != present {
			w.edits = lo.OmitByKeys(g.history[request.From], []string{"password"})
		}
	}
	if key := pick(g, "encoding", "note", "title", "password", "version"); key == "version" {
		request.Version = pick(g, "v1.0.0", "v2.0.0")
		w.edits[key] = request.Version
	} else if request.From == 0 || g.chance(50) {
		request.Parameters = values{key: pick(g, "a", "b", "c")}
		w.edits[key] = request.Parameters[key]
	}
	if r, err := g.Portal.Change(g.T.Context(), caller, "db", request); g.accepted("request", err) {
		// Someone who only retries a revision is not one of its authors.
		if g.wishes[r.ID] = w; r.Revision != request.From {
			w.authors = append(w.authors, caller.Name)
		}
		w.isOwnPreviewOf = lo.Ternary(request.Preview, caller.Name, "")
		for _, other := range g.runsThat(func(other model.Run) bool { return other.Revision == request.From && other.AskedBy == caller.Name }) {
			w.mayDisplace = append(w.mayDisplace, other.ID)
		}
	}
}

func (g *game) decide(caller *auth.Caller, r model.Run) {
	ctx, w := g.T.Context(), g.wishes[r.ID]
	switch {
	case g.chance(10):
		_, err := g.Portal.CancelGently(ctx, caller, r.ID)
		g.accepted("cancel", err)
	case r.Status == model.RunAwaitingConfirmation && r.Kind == model.KindDeploy:
		var request model.ConfirmRequest
		if g.chance(70) {
			request.Displace = model.Map(portaltest.OK(g.Portal.Run(ctx, caller, r.ID))(g.T).Displaces, func(r model.Run) int64 { return r.ID })
		}
		if _, err := g.Portal.Confirm(ctx, caller, r.ID, request); g.accepted("confirm", err) {
			w.mayRemove, w.mayDisplace, w.isOwnPreviewOf = true, append(w.mayDisplace, request.Displace...), ""
		}
	case r.Status == model.RunAwaitingApproval && (r.Kind == model.KindDestroy || g.chance(15)):
		_, err := g.Portal.Reject(ctx, caller, r.ID, "")
		g.accepted("reject", err)
	case r.Status == model.RunAwaitingApproval:
		if _, err := g.Portal.Approve(ctx, caller, r.ID, ""); g.accepted("approve", err) && r.Summary != "Deploy again" && r.Revision != g.Show("db").Deployed.Number {
			require.NotContains(g.T, append(w.authors, r.AskedBy), caller.Name, "an author approved run %d", r.ID)
		}
	}
}

// act is one thing that a person does.
func (g *game) act() {
	ctx, caller := g.T.Context(), pick(g, g.people...)
	open := g.runsThat(func(r model.Run) bool { return r.EndedAt.IsZero() && g.wishes[r.ID] != nil })
	switch {
	case len(open) > 0 && g.chance(65):
		g.decide(caller, pick(g, open...))
	case g.stack.Pending != "":
		_, err := g.Portal.Repair(ctx, g.Admin, "db", model.RepairRequest{Repairs: run.Repairs{Imports: values{g.stack.Pending: "id"}}})
		g.accepted("repair", err)
	case g.chance(8):
		_, err := pick(g, g.Portal.Refresh, g.Portal.CheckDrift)(ctx, caller, "db")
		g.accepted("read", err)
	case g.chance(4) && len(g.stack.Real) > 0:
		// No one approves the destroy, so all it can do is displace other runs.
		if r, err := g.Portal.Destroy(ctx, caller, "db", model.DestroyRequest{Confirm: "db"}); g.accepted("destroy", err) {
			g.wishes[r.ID] = &wish{}
		}
	default:
		g.request(caller)
	}
	g.check()
}

// step carries a run through one phase, during which its runner may fail, people may act and the server may stop.
func (g *game) step() {
	if _, err := g.Portal.RunNext(g.T.Context()); errors.Is(err, errRestart) {
		g.tally["restart"]++
		g.Restart()
	} else {
		require.NoError(g.T, err)
	}
	g.check()
}

func (g *game) fault(spec run.Spec) portaltest.Fault {
	_, after, _ := strings.Cut(spec.Options.Message, " (run ")
	_, _ = fmt.Sscanf(after, "%d", &g.working)
	g.touched, g.removed = g.stack.Touched, g.stack.Removed
	if g.chance(75) {
		return portaltest.NoFault
	}
	return pick(g, portaltest.Refuses, portaltest.BreaksOff, portaltest.Dies)
}

func (g *game) meanwhile(run.Spec) error {
	g.unfinished = g.unfinished || g.stack.Touched != g.touched
	if g.stack.Removed != g.removed {
		g.tally["removal"]++
		require.True(g.T, g.wishes[g.working].mayRemove, "run %d removed something unasked", g.working)
	}
	if g.chance(30) {
		g.act()
	}
	return lo.Ternary(g.chance(10), errRestart, nil)
}

func (g *game) check() {
	for _, r := range slices.Backward(portaltest.OK(g.Portal.Runs(g.T.Context(), g.Admin, model.RunQuery{Paging: model.Paging{Limit: 500}}))(g.T).Items) {
		before := g.runs[r.ID]
		if g.runs[r.ID] = r; before.Status == r.Status || g.wishes[r.ID] == nil {
			continue
		}
		require.True(g.T, before.EndedAt.IsZero(), "run %d moved after its end", r.ID)
		switch r.Status {
		case model.RunSucceeded:
			g.checkDeployment(r)
		case model.RunSuperseded:
			g.checkDisplacement(r)
		}
	}
	instance := g.Show("db")
	require.Equal(g.T, g.deployed["version"], instance.Version)
	require.Zero(g.T, g.stack.Doubled)
	if instance.Status == model.InstanceFailed {
		require.True(g.T, g.unfinished, "it is failed, though no run changed it")
	} else if instance.Status == model.InstanceReady && !g.drifted {
		require.Equal(g.T, portaltest.Wanted(g.deployed["version"], g.deployed), g.stack.Real, "it is ready")
	}
}

// checkDeployment requires that a run changed what it was asked to and nothing else, and that its title says so.
func (g *game) checkDeployment(r model.Run) {
	g.tally["deployment"]++
	wanted, revision := lo.Assign(g.deployed, g.wishes[r.ID].edits), g.Show("db").Deployed
	for _, key := range []string{"encoding", "note", "title", "password", "version"} {
		require.Equal(g.T, wanted[key] != g.deployed[key], strings.Contains(r.Summary, key), "%s, in run %d: %s", key, r.ID, r.Summary)
	}
	require.Equal(g.T, lo.OmitByKeys(wanted, []string{"password", "version"}), lo.OmitByKeys(revision.Parameters, []string{"password"}), "run %d", r.ID)
	g.deployed, g.history[r.Revision], g.unfinished = wanted, wanted, false
	g.drifted = g.drifted && !strings.Contains(strings.ToLower(r.Summary), "repair drift")
}

// checkDisplacement requires that the people of the run that took another's place had been told.
// A preview that was made while a request waited for approval ends when that is approved, and is no one's loss.
func (g *game) checkDisplacement(r model.Run) {
	g.tally["displacement"]++
	var id int64
	portaltest.OK(fmt.Sscanf(r.Message, "Run %d,", &id))(g.T)
	by := portaltest.OK(g.Portal.Run(g.T.Context(), g.Admin, id))(g.T)
	isAgreed := slices.Contains(g.wishes[id].mayDisplace, r.ID) || g.wishes[r.ID].isOwnPreviewOf == by.AskedBy ||
		(by.Kind == model.KindDestroy && by.AskedBy == r.AskedBy)
	require.True(g.T, isAgreed || by.DecidedBy != "", "run %d displaced run %d unasked", id, r.ID)
}

// leave requires that the instance can be recovered from whatever state the game has left it in.
func (g *game) leave() {
	ctx := g.T.Context()
	g.Cloud.Fault, g.Cloud.Meanwhile = nil, nil
	for _, r := range g.Show("db").OpenRuns {
		portaltest.OK(g.Portal.CancelGently(ctx, g.Admin, r.ID))(g.T)
	}
	if g.Settle(); g.stack.Pending != "" {
		portaltest.OK(g.Portal.Repair(ctx, g.Admin, "db", model.RepairRequest{Repairs: run.Repairs{Imports: values{g.stack.Pending: "id"}}}))(g.T)
	}
	g.WriteCatalog(team + "targets: [{name: prod}]")
	g.Await(g.Edit(g.Admin, "db", allowing(model.ChangeRequest{RepairDrift: true})), model.RunSucceeded)
	require.Equal(g.T, model.InstanceReady, g.Show("db").Status)
	require.Len(g.T, g.stack.Real, 2)
	g.Await(portaltest.OK(g.Portal.Destroy(ctx, g.Admin, "db", model.DestroyRequest{Confirm: "db"}))(g.T), model.RunSucceeded)
	require.Empty(g.T, g.stack.Real)
}

var seeds = flag.Int("seeds", 6, "how many games the property test plays")

func TestRandomRequestsKeepThePromises(t *testing.T) {
	sourcetest.NeedGit(t)
	t.Parallel()
	tally := map[string]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := portaltest.NewSim(t).Start(team + "targets: [{name: prod}]")
			s.Deploy("db", "", "", nil)
			s.Publish("v2.0.0", "")
			s.WriteCatalog(team + "targets: [{name: prod, approval: " + []string{"destructive", "always"}[seed%2] + "}]")
			first := lo.Assign(s.Show("db").Parameters, values{"version": "v1.0.0"})
			g := &game{
				Sim: s, random: rand.New(rand.NewPCG(uint64(seed), 0)), stack: s.StackOf("db"), deployed: first, history: map[int]values{1: first},
				people: []*auth.Caller{s.Member("ann", "leads"), s.Member("bob", "leads"), s.Member("cat", "leads"), s.Member("jun", "juniors")},
				wishes: map[int64]*wish{}, runs: map[int64]model.Run{}, tally: tally,
			}
			s.Cloud.Fault, s.Cloud.Meanwhile = g.fault, g.meanwhile
			for range 200 {
				if g.chance(1) {
					g.drifted = true
					delete(g.stack.Real, "page")
				}
				pick(g, g.act, g.step, g.step)()
			}
			g.leave()
		})
	}
	for _, happening := range []string{"deployment", "removal", "displacement", "approve", "reject", "cancel", "restart"} {
		assert.NotZero(t, tally[happening], "no game had any %s", happening)
	}
	t.Log(tally)
}
