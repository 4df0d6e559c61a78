package operator

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// runQueue limits the number of runs in flight. A free place goes to the namespace with the fewest runs, and within it
// to the Stack that has waited longest.
//
// The queue is only in memory: a new operator counts the runs in the Stacks' statuses, and waiting Stacks ask again.
type runQueue struct {
	limit int
	// enqueue requests a reconciliation of a Stack.
	enqueue func(client.ObjectKey)

	mu      sync.Mutex
	running map[client.ObjectKey]bool
	// waiting says when each Stack asked, and served when each namespace last got a place. Both use ticks, a logical clock.
	waiting map[client.ObjectKey]int64
	served  map[string]int64
	ticks   int64
}

func newRunQueue(limit int, running []client.ObjectKey, enqueue func(client.ObjectKey)) *runQueue {
	return &runQueue{
		limit: limit, enqueue: enqueue, waiting: map[client.ObjectKey]int64{}, served: map[string]int64{},
		running: lo.SliceToMap(running, func(key client.ObjectKey) (client.ObjectKey, bool) { return key, true }),
	}
}

// admit reports whether the Stack may start a run now. If not, the Stack waits in the queue.
func (q *runQueue) admit(key client.ObjectKey) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.running, key)
	q.ticks++
	q.waiting[key] = cmp.Or(q.waiting[key], q.ticks)
	if !slices.Contains(q.nextInLine(), key) {
		return false
	}
	delete(q.waiting, key)
	q.running[key], q.served[key.Namespace] = true, q.ticks
	return true
}

// update records a Stack's standing at the end of its reconciliation, and enqueues the Stacks whose turn has come.
func (q *runQueue) update(key client.ObjectKey, running, waiting bool) {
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
	for _, next := range q.nextInLine() {
		q.enqueue(next)
	}
}

// nextInLine returns the waiting Stacks that get the free places.
func (q *runQueue) nextInLine() (chosen []client.ObjectKey) {
	load, left := q.runsByNamespace(), slices.Collect(maps.Keys(q.waiting))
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

func (q *runQueue) runsByNamespace() map[string]int {
	return lo.CountValuesBy(lo.Keys(q.running), func(key client.ObjectKey) string { return key.Namespace })
}

// waiters reports whether any Stack waits for a place, and whether one waits in a namespace with fewer runs than key's.
func (q *runQueue) waiters(key client.ObjectKey) (anyWaits, lighterNamespaceWaits bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	load := q.runsByNamespace()
	return len(q.waiting) > 0, lo.SomeBy(lo.Keys(q.waiting), func(other client.ObjectKey) bool { return load[other.Namespace] < load[key.Namespace] })
}
