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

// stallTime is how long both twins may wait for calls that the other has not made, with nothing else under way.
// No SDK says that its program is idle, so only time tells this from two calls that have crossed.
const stallTime = 3 * time.Second

// A twin that makes no call may be waiting for something that its placeholder names, or may be building. It has laggingTime
// once the other waits for it, and silentTime if neither makes one.
const laggingTime, silentTime = time.Minute, 10 * time.Minute

var errParted = errors.New("that decides which resources it has, or their names")

// lockstep holds each call of a twin until the other has made it too.
type lockstep struct {
	// ctx outlasts the twins, so that a call that has reached the engine ends there as usual.
	ctx     context.Context
	filled  *placeholders
	shadows *shadows
	results invokeResults
	// over is closed when the twins have both ended, or have parted and have no call left in the engine.
	over chan struct{}

	mu       sync.Mutex
	waiting  [2][]*call
	ended    int
	inEngine int
	stall    *time.Timer
	// changes tells a stall's timer that it is out of date.
	changes int
	parted  error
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

func newLockstep(ctx context.Context, filled *placeholders, folders *shadows, loader string) *lockstep {
	l := &lockstep{ctx: ctx, filled: filled, shadows: folders, results: invokeResults{loader: loader}, over: make(chan struct{})}
	l.change(func() {})
	return l
}

// keyOf is empty for a call that has nothing of the program's in it.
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

// meet is each twin's interceptor.
func (l *lockstep) meet(ctx context.Context, from *twin, method string, request any, serve grpc.UnaryHandler) (any, error) {
	c := &call{twin: from, key: keyOf(method, request), request: request.(proto.Message), serve: serve, answered: make(chan struct{})}
	if c.key == "" {
		return serve(ctx, request)
	}
	if registration, ok := request.(*pulumirpc.RegisterResourceRequest); ok {
		repair(ctx, registration)
	}
	l.shadows.makeReal(c.request)
	if strings.Contains(strings.ToLower(c.key), marks[from.index]) {
		_ = l.part(errors.New("it names a resource by that"))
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

// correspond tells which calls of one function belong together: those with the same arguments, or with placeholders in both.
func (l *lockstep) correspond(a, b *call) bool {
	if a.key != b.key {
		return false
	}
	first, second := argumentsOf(a.request), argumentsOf(b.request)
	return first == second || (l.filled.heldBy(a.twin.index, first) && l.filled.heldBy(b.twin.index, second))
}

// argumentsOf is empty for a request that its key alone tells from all others.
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

// change alters the state, and then acts on what the twins are left waiting for.
func (l *lockstep) change(alter func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	alter()
	l.changes++
	if l.stall != nil {
		l.stall.Stop()
	}
	if l.parted == nil && l.ended > 0 && len(l.waiting[0])+len(l.waiting[1]) > 0 {
		l.parted = errParted
	}
	if l.parted != nil {
		for _, c := range slices.Concat(l.waiting[0], l.waiting[1]) {
			c.answer(nil, errCancelled)
		}
		l.waiting = [2][]*call{}
	}
	switch changes := l.changes; {
	case l.inEngine > 0:
	case l.parted != nil || l.ended == 2:
		select {
		case <-l.over:
		default:
			close(l.over)
		}
	case len(l.waiting[0]) > 0 && len(l.waiting[1]) > 0:
		l.stall = time.AfterFunc(stallTime, func() { l.change(func() { l.endStall(changes) }) })
	default:
		limit := lo.Ternary(len(l.waiting[0])+len(l.waiting[1]) > 0, laggingTime, silentTime)
		l.stall = time.AfterFunc(limit, func() { _ = l.part(fmt.Errorf("it did nothing for %s with a placeholder for that", limit)) })
	}
}

// endStall pairs calls of one function whose arguments differ in no way that can be recognised. If there are none, the twins have parted.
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
		l.parted = errParted
	}
}

// forward makes one call of two. The caller holds the lock.
func (l *lockstep) forward(a, b *call) {
	if l.parted != nil {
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
	if err := l.shadows.settle(); err != nil {
		return responses, l.part(err)
	}
	l.shadows.hideDifferingFiles(second.request)
	differ := argumentsOf(first.request) != argumentsOf(second.request)
	if invoke, ok := first.request.(*pulumirpc.ResourceInvokeRequest); ok && differ {
		responses, err = l.results.makeUp(l.ctx, invoke)
		return responses, l.part(err)
	}
	if err := merge(first.request, second.request); err != nil {
		return responses, l.part(err)
	}
	request := l.pairTransforms(first, second)
	response, err := first.serve(l.ctx, request)
	if err != nil {
		l.change(func() { l.failed = append(l.failed, &call{request: request, err: err}) })
		return responses, err
	}
	// A provider whose settings are unknown answers with nothing, which a program would take for a result without properties.
	if result, ok := response.(*pulumirpc.ResourceInvokeResponse); ok && proto.Size(result.Return) == 0 && !result.Unknown && result.Failures == nil {
		if madeUp, err := l.results.makeUp(l.ctx, request.(*pulumirpc.ResourceInvokeRequest)); err == nil {
			return madeUp, nil
		}
	}
	return [2]proto.Message{response.(proto.Message), response.(proto.Message)}, nil
}

// pairTransforms gives the first twin's request with transforms that ask both twins.
func (l *lockstep) pairTransforms(first, second *call) proto.Message {
	both := func(a, b *pulumirpc.Callback, blank proto.Message) *pulumirpc.Callback {
		paired := first.twin.server.callback(func(ctx context.Context, encoded []byte) (proto.Message, error) {
			responses := [2]proto.Message{proto.Clone(blank), proto.Clone(blank)}
			err := errors.Join(first.twin.server.callEncoded(ctx, a, encoded, responses[0]), second.twin.server.callEncoded(ctx, b, encoded, responses[1]))
			if err != nil {
				err = twinFailure(l.shadows.realText(err.Error()))
			} else {
				l.shadows.makeReal(responses[0])
				l.shadows.makeReal(responses[1])
				err = merge(responses[0], responses[1])
			}
			return lo.Ternary(l.part(err) == nil, responses[0], blank), nil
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
			_ = l.part(fmt.Errorf("that decides the transforms of %s", request.Name))
			request.Transforms = nil
		}
		for i, transform := range request.Transforms {
			request.Transforms[i] = both(transform, others[i], &pulumirpc.TransformResponse{})
		}
	}
	return first.request
}

// part ends the preview of the program, unless why is nil. It returns why.
func (l *lockstep) part(why error) error {
	if why != nil {
		l.change(func() {
			if l.parted == nil {
				l.parted = why
			}
		})
	}
	return why
}

// end is called once for each twin, with its failure.
func (l *lockstep) end(failure error) {
	_ = l.part(failure)
	l.change(func() { l.ended++ })
}

// wait returns why the twins have parted, or nil when both have ended well.
func (l *lockstep) wait() error {
	<-l.over
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.parted
}

// engineFailure is a refusal that no placeholder can have caused. That of a function counts only if the program did not handle it.
func (l *lockstep) engineFailure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.failed {
		message := status.Convert(c.err).Message()
		first, _, _ := strings.Cut(message, "\n")
		if _, isInvoke := c.request.(*pulumirpc.ResourceInvokeRequest); !isInvoke || (l.parted != nil && strings.Contains(l.parted.Error(), first)) {
			return errors.New(message)
		}
	}
	return nil
}
