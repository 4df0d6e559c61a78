package state_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var (
	kills    = flag.Int("kills", 8, "how many updates to kill at a random moment")
	killSeed = flag.Uint64("kill-seed", 1, "decides the programs, and how far each update gets")
)

const (
	killsPerStack = 8
	parallelSteps = 4
	// journalBytesPerEdit is about what the steps of one edit add to a journal.
	journalBytesPerEdit = 2500
	editsPerRound       = 24
)

// plannedResource is a resource of a random program: a Server, or now and then a File. A new version replaces it.
type plannedResource struct {
	id, version, content int
	// after is the ID of a resource that it depends on, if that is still there.
	after       int
	deleteFirst bool
}

func (f plannedResource) path() string { return fmt.Sprintf("f%d-%d", f.id, f.version) }

func (f plannedResource) isServer() bool { return f.id%4 != 0 }

// crashRig is one stack, whose program is edited and whose updates are killed.
type crashRig struct {
	*testkit.Machine
	t         *testing.T
	random    *rand.Rand
	resources []plannedResource
	lastID    int
	// tally counts where the kills landed.
	tally map[string]int
}

func TestKillsAtRandomMomentsLoseNothing(t *testing.T) {
	t.Parallel()
	tally := map[string]int{}
	for stack := 0; tally["kills"] < *kills && !t.Failed(); stack++ {
		require.Less(t, stack, *kills, "the updates keep ending before they are killed")
		t.Run(fmt.Sprint("stack", stack), func(t *testing.T) {
			r := &crashRig{Machine: quickMachine(t, ""), t: t, random: rand.New(rand.NewPCG(*killSeed, uint64(stack))), tally: tally}
			for round := 0; round < killsPerStack && tally["kills"] < *kills; round++ {
				r.round()
			}
		})
	}
	t.Log(tally)
	assert.NotZero(t, tally["journals"], "no kill left a journal")
}

func (r *crashRig) round() {
	operation := []string{"up", "app", "-s", "dev"}
	if len(r.resources) > 0 && r.random.IntN(6) == 0 {
		operation, r.resources = []string{"destroy", "-s", "app/dev"}, nil
	} else {
		r.editProgram()
	}
	operation = append(operation, "--yes", "--parallel", strconv.Itoa(parallelSteps))
	if r.random.IntN(2) == 0 {
		operation = append(operation, "--skip-preview")
	}
	moment, delay := r.pickMoment(), time.Duration(r.random.IntN(2000))*time.Microsecond
	if r.killWhen(moment, delay, operation...) {
		r.tally["kills"]++
	}
	r.awaitProviders()
	r.requireTheCheckpointMentionsEveryServer()
	r.recover(delay)
	r.requireNothingLost(r.checkpoint())

	r.decide()
	r.Run(operation...)
	r.requireConverged()
}

func (r *crashRig) editProgram() {
	for range editsPerRound {
		at, edit := r.random.IntN(max(len(r.resources), 1)), r.random.IntN(4)
		switch {
		case edit == 0 || len(r.resources) < editsPerRound/2:
			r.lastID++
			r.resources = append(r.resources, plannedResource{id: r.lastID, after: r.lastID - 1 - r.random.IntN(8), deleteFirst: r.random.IntN(2) == 0})
		case edit == 1:
			r.resources[at].content++
		case edit == 2:
			r.resources[at].version++
		default:
			r.resources = slices.Delete(r.resources, at, at+1)
		}
	}
	var text strings.Builder
	text.WriteString("name: app\nruntime: yaml\nresources:\n")
	for _, f := range r.resources {
		after := ""
		if slices.ContainsFunc(r.resources, func(other plannedResource) bool { return other.id == f.after }) {
			after = fmt.Sprintf(`"${f%d}"`, f.after)
		}
		body := "type: stackyard:index:File, properties: {path: %s, content: c%d}"
		if f.isServer() {
			body = "type: probe:index:Server, properties: {zone: %s, value: c%d}"
		}
		fmt.Fprintf(&text, "  f%d: {"+body+", options: {deleteBeforeReplace: %t, dependsOn: [%s]}}\n", f.id, f.path(), f.content, f.deleteFirst, after)
	}
	r.Write("app", testkit.Files{"Pulumi.yaml": text.String()})
}

// pickMoment goes by what is in the backend, since a time would depend on the machine.
func (r *crashRig) pickMoment() (reached func() bool) {
	journalBytes := func() int64 { return bytesBelow(inBackend(r.Machine, "journals")) }
	checkpointBytes := bytesBelow(inBackend(r.Machine, "stacks", "app", "dev.json"))
	switch r.random.IntN(10) {
	case 0:
		return r.changes("locks")
	case 1:
		return r.changes("stacks")
	case 2:
		return r.changes("history")
	}
	// A journal starts with the state before it.
	bytes := checkpointBytes + r.random.Int64N(editsPerRound*journalBytesPerEdit)
	ends := r.changes("history")
	return func() bool { return journalBytes() > bytes || ends() }
}

func (r *crashRig) changes(folder string) func() bool {
	before := bytesBelow(inBackend(r.Machine, folder))
	return func() bool { return bytesBelow(inBackend(r.Machine, folder)) != before }
}

func bytesBelow(path string) (bytes int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

// killWhen reports false if the command ended first.
func (r *crashRig) killWhen(reached func() bool, delay time.Duration, args ...string) bool {
	cmd := r.Command(args...)
	wait, ended := r.Start(cmd), make(chan struct{})
	defer close(ended)
	go func() {
		for !reached() {
			select {
			case <-ended:
				return
			case <-time.After(time.Millisecond):
			}
		}
		time.Sleep(delay)
		_ = cmd.Process.Kill()
	}()
	output := wait()
	require.LessOrEqual(r.t, output.Status, 0, "%s", output)
	return output.Status < 0
}

// recover now and then has to follow a recovery that was killed too.
func (r *crashRig) recover(delay time.Duration) {
	killFirst, watched := r.random.IntN(3) == 0, []string{"locks", "stacks", "history"}[r.random.IntN(3)]
	if bytesBelow(inBackend(r.Machine, "journals")) > 0 {
		r.tally["journals"]++
		if killFirst && r.killWhen(r.changes(watched), delay, "unlock", "-s", "app/dev") {
			r.tally["killed recoveries"]++
		}
	}
	// A kill can come before there is a stack or a lock.
	if output := r.Start(r.Command("unlock", "-s", "app/dev"))(); !strings.Contains(output.Stderr, "there is no stack") {
		require.Zero(r.t, output.Status, "%s", output)
		require.NotContains(r.t, output.Stderr, "warning")
	}
}

func (r *crashRig) checkpoint() apitype.DeploymentV3 {
	if _, err := os.Stat(inBackend(r.Machine, "stacks", "app", "dev.json")); os.IsNotExist(err) {
		return apitype.DeploymentV3{}
	}
	state := r.State("app/dev")
	require.NoError(r.t, snapshot.VerifyIntegrity(&state))
	return state
}

// awaitProviders lets the killed engine's providers end, as they may be in the middle of a step.
func (r *crashRig) awaitProviders() {
	require.Eventually(r.t, func() bool {
		environments, _ := filepath.Glob("/proc/[0-9]*/environ")
		return !slices.ContainsFunc(environments, func(path string) bool {
			content, _ := os.ReadFile(path)
			return strings.Contains(string(content), "PROBE_CLOUD="+r.Env["PROBE_CLOUD"]+"\x00")
		})
	}, time.Minute, 10*time.Millisecond)
}

// existing maps each Server's ID, and each File's path, to its version's path and its content.
func (r *crashRig) existing() map[string]string {
	found := map[string]string{}
	for path, content := range r.Deployed("app/dev") {
		found[path] = path + " " + content
	}
	for id, content := range testkit.ReadTree(r.t, r.Env["PROBE_CLOUD"]) {
		var properties map[string]any
		require.NoError(r.t, json.Unmarshal([]byte(content), &properties))
		found[id] = describe(properties)
	}
	return found
}

func describe(properties map[string]any) string {
	return fmt.Sprint(cmp.Or(properties["path"], properties["zone"]), " ", cmp.Or(properties["content"], properties["value"]))
}

// known is existing as a state has it.
func known(state apitype.DeploymentV3) map[string]string {
	found := map[string]string{}
	for _, res := range state.Resources {
		if res.Custom && !strings.HasPrefix(string(res.Type), "pulumi:") && !res.PendingReplacement {
			found[string(res.ID)] = describe(res.Outputs)
		}
	}
	return found
}

// isAbout reports whether a Server's ID or a File's path is that of a resource.
func isAbout(id string, urn resource.URN) bool { return strings.HasPrefix(id, urn.Name()+"-") }

// requireTheCheckpointMentionsEveryServer comes before any recovery, so it sees what Pulumi's CLI would.
func (r *crashRig) requireTheCheckpointMentionsEveryServer() {
	state := r.checkpoint()
	stored := known(state)
	for _, id := range r.Servers() {
		require.True(r.t, stored[id] != "" || slices.ContainsFunc(state.PendingOperations, func(operation apitype.OperationV2) bool {
			return operation.Type == apitype.OperationTypeCreating && isAbout(id, operation.Resource.URN)
		}), "the checkpoint lacks %s", id)
	}
}

// requireNothingLost lets the state and the world differ only in the steps that were in flight.
func (r *crashRig) requireNothingLost(state apitype.DeploymentV3) {
	stored, existing := known(state), r.existing()
	require.LessOrEqual(r.t, len(state.PendingOperations), parallelSteps)
	for _, operation := range state.PendingOperations {
		r.tally["pending "+string(operation.Type)]++
		inFlight := func(id, _ string) bool { return isAbout(id, operation.Resource.URN) }
		maps.DeleteFunc(stored, inFlight)
		maps.DeleteFunc(existing, inFlight)
	}
	if slices.ContainsFunc(state.Resources, func(res apitype.ResourceV3) bool { return res.Delete || res.PendingReplacement }) {
		r.tally["in a replacement"]++
	}
	require.Equal(r.t, existing, stored)
}

// decide does as `repair` advises. It knows only what that lists, and finds a Server by its inputs.
func (r *crashRig) decide() {
	if len(r.checkpoint().PendingOperations) == 0 {
		return
	}
	existing, repair := r.existing(), []string{"repair", "-s", "app/dev"}
	creates := undecided(r.t, r.Machine).Creates
	for _, create := range creates {
		if id, exists := lo.FindKey(existing, describe(create.Inputs)); exists {
			repair = append(repair, "--import", create.Name+"="+id)
		} else {
			repair = append(repair, "--discard", create.Name)
		}
		r.tally[repair[len(repair)-2]]++
	}
	if len(creates) > 0 {
		r.Run(repair...)
	}
}

func (r *crashRig) requireConverged() {
	var wanted []string
	for _, f := range r.resources {
		wanted = append(wanted, fmt.Sprint(f.path(), " c", f.content))
	}
	existing, state := r.existing(), r.checkpoint()
	require.ElementsMatch(r.t, wanted, lo.Values(existing), "each exists once")
	require.Equal(r.t, existing, known(state))
	require.Empty(r.t, state.PendingOperations)
	for path := range storedState(r.t, r.Machine) {
		require.NotRegexp(r.t, `/journals/|/locks/|@`, path, "it was left behind")
	}
}
