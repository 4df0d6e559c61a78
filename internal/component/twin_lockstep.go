package component

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// stallTime is how long both twins may wait for calls that the other has not made, with no call in the engine. No SDK
// reports that its program is idle, so only a timeout tells this from calls that merely came in a different order.
const stallTime = 3 * time.Second

// A twin that makes no call may be waiting for something that its placeholder names, or may be building. It gets
// laggingTime if the other twin is waiting for it, and silentTime if neither has made a call.
const laggingTime, silentTime = time.Minute, 10 * time.Minute

var errDiverged = errors.New("that decides which resources it has, or their names")

// lockstep holds each call of a twin until the other has made it too.
type lockstep struct {
	// ctx outlives the twins, so that a call that has reached the engine finishes as usual.
	ctx     context.Context
	filled  *placeholders
	folders *twinFolders
	results invokeResults
	// over is closed when the twins have both ended, or have diverged and have no call left in the engine.
	over chan struct{}

	mu       sync.Mutex
	waiting  [2][]*call
	ended    int
	inEngine int
	stall    *time.Timer
	// changes counts the calls of change, so that a stall's timer can tell that it is out of date.
	changes  int
	diverged error
	// failed has the calls that the engine refused.
	failed []*call
}

// call is one twin's call of the monitor.
type call struct {
	twin *twin
	// key is the same for both twins.
	key     string
	request proto.Message
	serve   grpc.UnaryHandler

	answered chan struct{}
	response proto.Message
	err      error
}

func (c *call) answer(response proto.Message, err error) {
	c.response, c.err = response, err
	close(c.answered)
}

func newLockstep(ctx context.Context, filled *placeholders, folders *twinFolders, loader string) *lockstep {
	l := &lockstep{ctx: ctx, filled: filled, folders: folders, results: invokeResults{loader: loader}, over: make(chan struct{})}
	l.change(func() {})
	return l
}

// keyOf returns the key by which the twins' calls are paired. It is empty for a call that cannot depend on config.
func keyOf(method string, request any) string {
	if !strings.HasPrefix(method, "/pulumirpc.ResourceMonitor/") || method == pulumirpc.ResourceMonitor_GetDeploymentInfo_FullMethodName {
		return ""
	}
	switch request := request.(type) {
	case *pulumirpc.SupportsFeatureRequest, *pulumirpc.RegisterPackageRequest:
		return ""
	case interface {
		GetType() string
		GetName() string
		GetParent() string
	}:
		return strings.Join([]string{method, request.GetType(), request.GetName(), request.GetParent()}, "\x00")
	case interface{ GetType() string }:
		return method + request.GetType()
	case interface{ GetTok() string }:
		return method + request.GetTok()
	case interface{ GetUrn() string }:
		return method + request.GetUrn()
	case interface{ GetName() string }:
		return method + request.GetName()
	}
	return method
}

// intercept holds a twin's call until the other twin has made the matching one, or the two have diverged.
func (l *lockstep) intercept(ctx context.Context, from *twin, method string, request any, serve grpc.UnaryHandler) (any, error) {
	c := &call{twin: from, key: keyOf(method, request), request: request.(proto.Message), serve: serve, answered: make(chan struct{})}
	if c.key == "" {
		return serve(ctx, request)
	}
	if registration, ok := request.(*pulumirpc.RegisterResourceRequest); ok {
		fixRegistration(ctx, registration)
	}
	l.folders.useRealPaths(c.request)
	if strings.Contains(strings.ToLower(c.key), markers[from.index]) {
		_ = l.diverge(errors.New("it names a resource by that"))
	}
	l.change(func() {
		l.waiting[from.index] = append(l.waiting[from.index], c)
		if other, found := lo.Find(l.waiting[1-from.index], func(other *call) bool { return l.correspond(c, other) }); found {
			l.forward(c, other)
		}
	})
	<-c.answered
	return c.response, c.err
}

// correspond reports whether two calls are a pair: they have the same key, and either the same arguments or
// placeholders in both.
func (l *lockstep) correspond(a, b *call) bool {
	if a.key != b.key {
		return false
	}
	first, second := argumentsOf(a.request), argumentsOf(b.request)
	return first == second || (l.filled.heldBy(a.twin.index, first) && l.filled.heldBy(b.twin.index, second))
}

// argumentsOf encodes a request's arguments. It is empty for a request that its key alone identifies.
func argumentsOf(request proto.Message) string {
	var arguments proto.Message
	switch request := request.(type) {
	case *pulumirpc.ResourceInvokeRequest:
		arguments = &pulumirpc.ResourceInvokeRequest{Args: plainStruct(request.Args), Provider: request.Provider, Parent: request.Parent}
	case *pulumirpc.ResourceCallRequest:
		arguments = plainStruct(request.Args)
	case *pulumirpc.ExistsResourceRequest:
		return request.Id
	default:
		return ""
	}
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(arguments)
	return string(encoded)
}

// change runs alter under the lock. It then cancels the waiting calls if the twins have diverged, and closes over or
// restarts the stall's timer.
func (l *lockstep) change(alter func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	alter()
	l.changes++
	if l.stall != nil {
		l.stall.Stop()
	}
	if l.diverged == nil && l.ended > 0 && len(l.waiting[0])+len(l.waiting[1]) > 0 {
		l.diverged = errDiverged
	}
	if l.diverged != nil {
		for _, c := range slices.Concat(l.waiting[0], l.waiting[1]) {
			c.answer(nil, errCancelled)
		}
		l.waiting = [2][]*call{}
	}
	switch changes := l.changes; {
	case l.inEngine > 0:
	case l.diverged != nil || l.ended == 2:
		select {
		case <-l.over:
		default:
			close(l.over)
		}
	case len(l.waiting[0]) > 0 && len(l.waiting[1]) > 0:
		l.stall = time.AfterFunc(stallTime, func() { l.change(func() { l.endStall(changes) }) })
	default:
		limit := lo.Ternary(len(l.waiting[0])+len(l.waiting[1]) > 0, laggingTime, silentTime)
		l.stall = time.AfterFunc(limit, func() { _ = l.diverge(fmt.Errorf("it did nothing for %s with a placeholder for that", limit)) })
	}
}

// endStall pairs the waiting calls by key alone, whatever their arguments. If none can be paired, the twins have
// diverged.
func (l *lockstep) endStall(changes int) {
	if changes != l.changes {
		return
	}
	for _, c := range slices.Clone(l.waiting[0]) {
		if other, found := lo.Find(l.waiting[1], func(other *call) bool { return other.key == c.key }); found {
			l.forward(c, other)
		}
	}
	if l.inEngine == 0 {
		l.diverged = errDiverged
	}
}

// forward sends a pair of calls to the engine as one. The caller holds the lock.
func (l *lockstep) forward(a, b *call) {
	if l.diverged != nil {
		return
	}
	var pair [2]*call
	for _, c := range []*call{a, b} {
		pair[c.twin.index], l.waiting[c.twin.index] = c, lo.Without(l.waiting[c.twin.index], c)
	}
	l.inEngine++
	go func() {
		responses, err := l.serve(pair[0], pair[1])
		l.change(func() { l.inEngine-- })
		for i, c := range pair {
			c.answer(responses[i], err)
		}
	}()
}

func (l *lockstep) serve(first, second *call) (responses [2]proto.Message, err error) {
	if err := l.folders.copyBack(); err != nil {
		return responses, l.diverge(err)
	}
	l.folders.hideDifferingFiles(second.request)
	differ := argumentsOf(first.request) != argumentsOf(second.request)
	if invoke, ok := first.request.(*pulumirpc.ResourceInvokeRequest); ok && differ {
		responses, err = l.results.placeholderResponses(l.ctx, invoke)
		return responses, l.diverge(err)
	}
	if err := merge(first.request, second.request); err != nil {
		return responses, l.diverge(err)
	}
	request := l.pairTransforms(first, second)
	response, err := first.serve(l.ctx, request)
	if err != nil {
		l.change(func() { l.failed = append(l.failed, &call{request: request, err: err}) })
		return responses, err
	}
	// A provider whose settings are unknown returns an empty result, which a program would take for one without
	// properties.
	if result, ok := response.(*pulumirpc.ResourceInvokeResponse); ok && proto.Size(result.Return) == 0 && !result.Unknown && result.Failures == nil {
		if madeUp, err := l.results.placeholderResponses(l.ctx, request.(*pulumirpc.ResourceInvokeRequest)); err == nil {
			return madeUp, nil
		}
	}
	return [2]proto.Message{response.(proto.Message), response.(proto.Message)}, nil
}

// pairTransforms returns the first twin's request, with each transform replaced by one that calls both twins and merges
// their results.
func (l *lockstep) pairTransforms(first, second *call) proto.Message {
	both := func(a, b *pulumirpc.Callback, blank proto.Message) *pulumirpc.Callback {
		paired := first.twin.server.callback(func(ctx context.Context, encoded []byte) (proto.Message, error) {
			responses := [2]proto.Message{proto.Clone(blank), proto.Clone(blank)}
			err := errors.Join(first.twin.server.callEncoded(ctx, a, encoded, responses[0]), second.twin.server.callEncoded(ctx, b, encoded, responses[1]))
			if err != nil {
				err = twinFailure(l.folders.realText(err.Error()))
			} else {
				l.folders.useRealPaths(responses[0])
				l.folders.useRealPaths(responses[1])
				err = merge(responses[0], responses[1])
			}
			return lo.Ternary(l.diverge(err) == nil, responses[0], blank), nil
		})
		paired.AcceptsByteString = a.AcceptsByteString
		return paired
	}
	switch request := first.request.(type) {
	case *pulumirpc.Callback:
		if first.key == pulumirpc.ResourceMonitor_RegisterStackInvokeTransform_FullMethodName {
			return both(request, second.request.(*pulumirpc.Callback), &pulumirpc.TransformInvokeResponse{})
		}
		return both(request, second.request.(*pulumirpc.Callback), &pulumirpc.TransformResponse{})
	case *pulumirpc.RegisterResourceRequest:
		others := second.request.(*pulumirpc.RegisterResourceRequest).Transforms
		if len(others) != len(request.Transforms) {
			_ = l.diverge(fmt.Errorf("that decides the transforms of %s", request.Name))
			request.Transforms = nil
		}
		for i, transform := range request.Transforms {
			request.Transforms[i] = both(transform, others[i], &pulumirpc.TransformResponse{})
		}
	}
	return first.request
}

// diverge ends the preview of the program, unless why is nil. It returns why.
func (l *lockstep) diverge(why error) error {
	if why != nil {
		l.change(func() {
			if l.diverged == nil {
				l.diverged = why
			}
		})
	}
	return why
}

// end is called once for each twin, with its failure or nil.
func (l *lockstep) end(failure error) {
	_ = l.diverge(failure)
	l.change(func() { l.ended++ })
}

// wait returns why the twins have diverged, or nil when both have succeeded.
func (l *lockstep) wait() error {
	<-l.over
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.diverged
}

// engineFailure returns an error of the engine's, which no placeholder can have caused. A function's error counts only
// if the program failed with it.
func (l *lockstep) engineFailure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.failed {
		message := status.Convert(c.err).Message()
		first, _, _ := strings.Cut(message, "\n")
		if _, isInvoke := c.request.(*pulumirpc.ResourceInvokeRequest); !isInvoke || (l.diverged != nil && strings.Contains(l.diverged.Error(), first)) {
			return errors.New(message)
		}
	}
	return nil
}
