package testkit

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"
)

// waitTimeout bounds every wait, so that a broken product fails the test and does not hang it.
const waitTimeout = 5 * time.Minute

// Gate holds whoever requests its URL until it opens, so that a test can act in the middle of a step.
type Gate struct {
	URL     string
	t       testing.TB
	arrived chan int
	// Open lets everyone through, now and later.
	Open func()
}

// NewGate serves a closed gate on loopback.
func NewGate(t testing.TB) *Gate {
	const room = 64
	opened := make(chan struct{})
	gate := &Gate{t: t, arrived: make(chan int, room), Open: sync.OnceFunc(func() { close(opened) })}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		pid, _ := strconv.Atoi(request.FormValue("pid"))
		gate.arrived <- pid
		<-opened
	}))
	t.Cleanup(server.Close)
	t.Cleanup(gate.Open)
	gate.URL = server.URL
	return gate
}

// Await returns when one more request has come.
func (g *Gate) Await() {
	g.t.Helper()
	g.AwaitProbe()
}

// AwaitProbe is Await for the probe's request, and gives the probe's process ID.
func (g *Gate) AwaitProbe() (pid int) {
	g.t.Helper()
	select {
	case pid = <-g.arrived:
	case <-time.After(waitTimeout):
		g.t.Fatal("no one came to the gate")
	}
	return pid
}
