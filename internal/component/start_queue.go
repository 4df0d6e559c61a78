package component

import (
	"context"
	"slices"
	"sync"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"

	"github.com/stackyard-dev/stackyard/internal/activity"
)

const (
	// longestStart ends the start of a program that is slow to make its first request, so that it holds no others back.
	longestStart = 15 * time.Second
	// longestStall is how long the running programs may all wait for components while no deeper program is queued.
	// A component's plugin can hide a sub-program's depth, by giving it no parent.
	longestStall = time.Minute
	// memoryPoll is how often the queue looks for memory that other processes have freed.
	memoryPoll = time.Second
)

// startQueue starts the processes of sub-programs as processors and memory allow.
//
// Only a few programs start at once, so the memory of one wave shows before the next begins. Programs that have
// started run side by side, however slow their resources are. Without memory they run one at a time, and a program
// that its callers wait for starts all the same, so nesting cannot deadlock.
type startQueue struct {
	// slots is how many programs may be starting.
	slots int
	// room gives the number of programs that the free memory can take.
	room func() int

	mu                sync.Mutex
	waiting, admitted []*ticket
	// warm has the folders in which a program has started. Others wait for the first, and reuse what it compiles.
	warm map[string]bool
	// stalledSince is zero unless every admitted program waits for a component.
	stalledSince time.Time
}

// ticket is one sub-program's place in a startQueue. The queue's lock guards its fields.
type ticket struct {
	queue  *startQueue
	folder string
	depth  int
	turn   chan struct{}
	// started is set by the program's first request of its own.
	started bool
	// components counts its requests in flight that may run other sub-programs.
	components int
}

func (q *startQueue) newTicket() *ticket { return &ticket{queue: q, turn: make(chan struct{})} }

// change runs edit, and then admits whichever programs that allows.
func (q *startQueue) change(edit func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	edit()
	for next := q.next(); next != nil; next = q.next() {
		q.waiting = slices.DeleteFunc(q.waiting, func(t *ticket) bool { return t == next })
		q.admitted, q.stalledSince = append(q.admitted, next), time.Time{}
		close(next.turn)
	}
}

// next is nil if no program may start now.
func (q *startQueue) next() *ticket {
	starting, deepest, stalled := 0, 0, true
	cold := map[string]bool{}
	for _, t := range q.admitted {
		if !t.started {
			starting, cold[t.folder] = starting+1, !q.warm[t.folder]
		}
		deepest, stalled = max(deepest, t.depth), stalled && t.components > 0
	}
	if !stalled {
		q.stalledSince = time.Time{}
	} else if q.stalledSince.IsZero() {
		q.stalledSince = time.Now()
	}
	// The deepest goes first, since its callers keep their memory until it ends.
	var next *ticket
	for _, t := range q.waiting {
		if !cold[t.folder] && (next == nil || t.depth > next.depth) {
			next = t
		}
	}
	if next == nil || starting >= q.slots {
		return nil
	}
	if (stalled && (next.depth > deepest || time.Since(q.stalledSince) >= longestStall)) || q.room() > starting {
		return next
	}
	return nil
}

// await returns when the program may start. The caller must then call leave, whatever the result.
func (t *ticket) await(ctx context.Context, folder string, depth int) error {
	defer activity.Begin("Starting sub-programs as processors and memory allow")()
	t.queue.change(func() {
		t.folder, t.depth = folder, depth
		t.queue.waiting = append(t.queue.waiting, t)
	})
	for polls := time.Tick(memoryPoll); ; {
		select {
		case <-t.turn:
			time.AfterFunc(longestStart, t.endStart)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-polls:
			t.queue.change(func() {})
		}
	}
}

func (t *ticket) endStart() {
	t.queue.change(func() { t.started, t.queue.warm[t.folder] = true, true })
}

// leave is called when the program has ended, or lives on only for its hooks.
func (t *ticket) leave() {
	q, isThis := t.queue, func(other *ticket) bool { return other == t }
	q.change(func() {
		q.waiting, q.admitted = slices.DeleteFunc(q.waiting, isThis), slices.DeleteFunc(q.admitted, isThis)
	})
}

// intercept counts the program's requests for components.
func (t *ticket) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
	registration, _ := request.(*pulumirpc.RegisterResourceRequest)
	if _, isMethod := request.(*pulumirpc.ResourceCallRequest); isMethod || registration.GetRemote() {
		t.queue.change(func() { t.components++ })
		defer t.queue.change(func() { t.components-- })
	}
	return serve(ctx, request)
}

// onFirstRequest is an interceptor that calls started at a program's first request of its own. Before that, an SDK
// only registers the stack, and may still be compiling the program.
func onFirstRequest(started func()) grpc.UnaryServerInterceptor {
	started = sync.OnceFunc(started)
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
		switch request := request.(type) {
		case *pulumirpc.RegisterResourceRequest:
			if request.Type != stackType || request.Remote {
				started()
			}
		case *pulumirpc.ReadResourceRequest, *pulumirpc.ResourceInvokeRequest, *pulumirpc.ResourceCallRequest, *pulumirpc.RegisterResourceOutputsRequest:
			started()
		}
		return serve(ctx, request)
	}
}
