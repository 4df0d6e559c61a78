package state_test

import (
	"flag"
	"fmt"
	"io/fs"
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

// plannedFile is a File of a random program. A new version has a new path, and so replaces it.
type plannedFile struct {
	id, version, content int
	// after is the ID of a File that it depends on, if that is still there.
	after       int
	deleteFirst bool
}

func (f plannedFile) path() string { return fmt.Sprintf("f%d-%d", f.id, f.version) }

// crashRig is one stack, whose program is edited and whose updates are killed.
type crashRig struct {
	*testkit.Machine
	t      *testing.T
	random *rand.Rand
	files  []plannedFile
	lastID int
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
	if len(r.files) > 0 && r.random.IntN(6) == 0 {
		operation, r.files = []string{"destroy", "-s", "app/dev"}, nil
	} else {
		r.editProgram()
	}
	operation = append(operation, "--yes", "--skip-preview", "--parallel", strconv.Itoa(parallelSteps))
	before := r.checkpoint()
	moment, delay := r.pickMoment(), time.Duration(r.random.IntN(2000))*time.Microsecond
	if r.killWhen(moment, delay, operation...) {
		r.tally["kills"]++
	}
	r.recover(delay)
	r.requireNothingLost(r.checkpoint(), before)

	r.Run(operation...)
	r.requireConverged()
}

func (r *crashRig) editProgram() {
	for range editsPerRound {
		at, edit := r.random.IntN(max(len(r.files), 1)), r.random.IntN(4)
		switch {
		case edit == 0 || len(r.files) < editsPerRound/2:
			r.lastID++
			r.files = append(r.files, plannedFile{id: r.lastID, after: r.lastID - 1 - r.random.IntN(8), deleteFirst: r.random.IntN(2) == 0})
		case edit == 1:
			r.files[at].content++
		case edit == 2:
			r.files[at].version++
		default:
			r.files = slices.Delete(r.files, at, at+1)
		}
	}
	var text strings.Builder
	text.WriteString("name: app\nruntime: yaml\nresources:\n")
	for _, f := range r.files {
		after := ""
		if slices.ContainsFunc(r.files, func(other plannedFile) bool { return other.id == f.after }) {
			after = fmt.Sprintf(`"${f%d}"`, f.after)
		}
		fmt.Fprintf(&text, "  f%d: {type: stackyard:index:File, properties: {path: %s, content: c%d}, options: {deleteBeforeReplace: %t, dependsOn: [%s]}}\n",
			f.id, f.path(), f.content, f.deleteFirst, after)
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

// knownFiles are those that a state says exist.
func knownFiles(state apitype.DeploymentV3) testkit.Files {
	files := testkit.Files{}
	for _, res := range state.Resources {
		if res.Type == "stackyard:index:File" && !res.PendingReplacement {
			files[res.Outputs["path"].(string)] = res.Outputs["content"].(string)
		}
	}
	return files
}

// requireNothingLost lets the state and the disk differ only in the steps that were in flight.
func (r *crashRig) requireNothingLost(state, before apitype.DeploymentV3) {
	known, onDisk := knownFiles(state), r.Deployed("app/dev")
	pending := slices.DeleteFunc(state.PendingOperations, func(operation apitype.OperationV2) bool {
		return slices.ContainsFunc(before.PendingOperations, func(old apitype.OperationV2) bool { return assert.ObjectsAreEqual(old, operation) })
	})
	require.LessOrEqual(r.t, len(pending), parallelSteps)
	for _, operation := range pending {
		r.tally["pending "+string(operation.Type)]++
		path, _ := operation.Resource.Inputs["path"].(string)
		delete(known, path)
		delete(onDisk, path)
	}
	if slices.ContainsFunc(state.Resources, func(res apitype.ResourceV3) bool { return res.Delete || res.PendingReplacement }) {
		r.tally["in a replacement"]++
	}
	require.Equal(r.t, onDisk, known)
}

func (r *crashRig) requireConverged() {
	wanted := testkit.Files{}
	for _, f := range r.files {
		wanted[f.path()] = fmt.Sprint("c", f.content)
	}
	require.Equal(r.t, wanted, r.Deployed("app/dev"))
	require.Equal(r.t, wanted, knownFiles(r.checkpoint()))
	for path := range storedState(r.t, r.Machine) {
		require.NotRegexp(r.t, `/journals/|/locks/|@`, path, "it was left behind")
	}
}
