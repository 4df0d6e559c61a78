package operator

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// runQueue limits the runs in flight. A free place goes to the namespace that has the fewest, and there to the Stack that asked first.
// It lives in memory: a new operator counts the runs in the Stacks' statuses, and the waiting Stacks ask again.
type runQueue struct {
	limit int
	// wake has a Stack looked at.
	wake func(client.ObjectKey)

	mu      sync.Mutex
	running map[client.ObjectKey]bool
	// waiting says when each Stack asked, and served when each namespace last got a place. Both count in ticks.
	waiting map[client.ObjectKey]int64
	served  map[string]int64
	ticks   int64
}

func newRunQueue(limit int, running []client.ObjectKey, wake func(client.ObjectKey)) *runQueue {
	return &runQueue{
		limit: limit, wake: wake, waiting: map[client.ObjectKey]int64{}, served: map[string]int64{},
		running: lo.SliceToMap(running, func(key client.ObjectKey) (client.ObjectKey, bool) { return key, true }),
	}
}

// admit gives a Stack that has no run a place, or else has it wait for one.
func (q *runQueue) admit(key client.ObjectKey) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.running, key)
	q.ticks++
	q.waiting[key] = cmp.Or(q.waiting[key], q.ticks)
	if !slices.Contains(q.next(), key) {
		return false
	}
	delete(q.waiting, key)
	q.running[key], q.served[key.Namespace] = true, q.ticks
	return true
}

// settle ends each pass, and wakes the Stacks whose turn has come.
func (q *runQueue) settle(key client.ObjectKey, running, waiting bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if delete(q.running, key); running {
		q.running[key] = true
	}
	if !waiting {
		delete(q.waiting, key)
	}
	if len(q.waiting)+len(q.running) == 0 {
		clear(q.served)
	}
	for _, next := range q.next() {
		q.wake(next)
	}
}

// next deals the free places out.
func (q *runQueue) next() (chosen []client.ObjectKey) {
	load, left := q.load(), slices.Collect(maps.Keys(q.waiting))
	for len(left) > 0 && len(q.running)+len(chosen) < q.limit {
		first := slices.MinFunc(left, func(a, b client.ObjectKey) int {
			return cmp.Or(load[a.Namespace]-load[b.Namespace],
				cmp.Compare(q.served[a.Namespace], q.served[b.Namespace]), cmp.Compare(q.waiting[a], q.waiting[b]))
		})
		load[first.Namespace]++
		chosen, left = append(chosen, first), lo.Without(left, first)
	}
	return chosen
}

func (q *runQueue) load() map[string]int {
	return lo.CountValuesBy(lo.Keys(q.running), func(key client.ObjectKey) string { return key.Namespace })
}

// rivals reports whether anyone waits for a Stack's place, and whether one of them is in a namespace that has fewer.
func (q *runQueue) rivals(key client.ObjectKey) (someone, poorer bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	load := q.load()
	return len(q.waiting) > 0, lo.SomeBy(lo.Keys(q.waiting), func(other client.ObjectKey) bool { return load[other.Namespace] < load[key.Namespace] })
}
