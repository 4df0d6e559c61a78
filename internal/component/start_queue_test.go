package component

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// machine runs fake sub-programs on a fake clock. Each takes a second to start, and one unit of memory from then on.
type machine struct {
	queue *startQueue

	mu                      sync.Mutex
	alive, mostAlive, ended int
	starting, mostStarting  int
}

func newMachine(memory int) *machine {
	m := &machine{}
	m.queue = &startQueue{slots: 2, warm: map[string]bool{}, room: func() int {
		m.mu.Lock()
		defer m.mu.Unlock()
		return memory - m.alive
	}}
	return m
}

func (m *machine) count(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
	m.mostAlive, m.mostStarting = max(m.mostAlive, m.alive), max(m.mostStarting, m.starting)
}

// run makes a resource that takes ten minutes, or else runs children as the program's components.
func (m *machine) run(folder string, depth int, children ...func()) {
	place := m.queue.newTicket()
	defer place.leave()
	_ = place.await(context.Background(), folder, depth)
	m.count(func() { m.starting++ })
	time.Sleep(time.Second)
	m.count(func() { m.starting, m.alive = m.starting-1, m.alive+1 })
	place.endStart()
	if len(children) == 0 {
		time.Sleep(10 * time.Minute)
	}
	var requests sync.WaitGroup
	for _, child := range children {
		requests.Go(func() {
			_, _ = place.intercept(context.Background(), &pulumirpc.RegisterResourceRequest{Remote: true}, nil, func(context.Context, any) (any, error) {
				// The child is installed before it joins the queue.
				time.Sleep(20 * time.Second)
				child()
				return nil, nil
			})
		})
	}
	requests.Wait()
	m.count(func() { m.alive, m.ended = m.alive-1, m.ended+1 })
}

func together(count int, each func()) {
	var all sync.WaitGroup
	for range count {
		all.Go(each)
	}
	all.Wait()
}

func TestSlowProgramsRunSideBySideAsFarAsMemoryAllows(t *testing.T) {
	for memory, expected := range map[int]int{100: 25, 6: 6, 0: 1} {
		synctest.Test(t, func(t *testing.T) {
			m := newMachine(memory)
			together(25, func() { m.run("app", 1) })
			assert.Equal(t, expected, m.mostAlive)
			assert.Equal(t, min(2, expected), m.mostStarting)
		})
	}
}

func TestTheFirstProgramOfAFolderStartsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(100)
		together(2, func() { m.run("app", 1) })
		assert.Equal(t, 1, m.mostStarting)
	})
}

func TestNestedProgramsEndWithNoMoreAliveThanTheirDepth(t *testing.T) {
	const deepest = 4
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			m, random, total := newMachine(0), rand.New(rand.NewPCG(seed, 0)), 0
			var tree func(depth int) func()
			tree = func(depth int) func() {
				total++
				var children []func()
				for range min(random.IntN(3), deepest-depth) {
					children = append(children, tree(depth+1))
				}
				folder := fmt.Sprint(depth, random.IntN(2))
				return func() { m.run(folder, depth, children...) }
			}
			var top sync.WaitGroup
			for _, program := range []func(){tree(1), tree(1), tree(1)} {
				top.Go(program)
			}
			top.Wait()
			require.Equal(t, total, m.ended, "seed %d", seed)
			require.LessOrEqual(t, m.mostAlive, deepest, "seed %d", seed)
		})
	}
}

func TestAProgramWhoseDepthIsHiddenStillStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(0)
		m.run("caller", 1, func() { m.run("orphan", 1) })
		assert.Equal(t, 2, m.ended)
	})
}

func TestAProgramThatMakesNoRequestHoldsOthersBackOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, began := newMachine(100).queue, time.Now()
		require.NoError(t, queue.newTicket().await(t.Context(), "app", 1))
		require.NoError(t, queue.newTicket().await(t.Context(), "app", 1))
		assert.Equal(t, longestStart, time.Since(began))
	})
}

func TestFreeMemoryIsTheLeastOfTheMachineAndItsControlGroups(t *testing.T) {
	const meminfo = "MemTotal:  9000 kB\nMemAvailable:    8000 kB\n"
	for name, test := range map[string]struct {
		files map[string]string
		free  int64
	}{
		"no figures": {nil, math.MaxInt64},
		"no limit":   {map[string]string{"proc/meminfo": meminfo, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, 8000 << 10},
		"a limit on the group above": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/pod/runner\n", "sys/fs/cgroup/pod/runner/memory.max": "max\n",
			"sys/fs/cgroup/pod/memory.max": "1000\n", "sys/fs/cgroup/pod/memory.current": "900\n",
			"sys/fs/cgroup/pod/memory.stat": "anon 600\ninactive_file 200\nactive_file 100\n",
		}, 400},
		"version 1, in a container": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "5:cpu:/\n4:memory:/docker/1\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "900\n",
			"sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 50\n",
		}, 150},
	} {
		system := fstest.MapFS{}
		for path, content := range test.files {
			system[path] = &fstest.MapFile{Data: []byte(content)}
		}
		assert.Equal(t, test.free, freeMemory(system), name)
	}
}
