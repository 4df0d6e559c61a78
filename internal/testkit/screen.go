package testkit

import (
	"io"
	"strings"
	"sync"
	"testing"
	"time"
)

// Screen collects what a running command prints, so that a test can wait for it.
type Screen struct {
	t       testing.TB
	changed chan struct{}
	ended   chan struct{}

	mu   sync.Mutex
	text strings.Builder
	seen int
}

var _ io.Writer = (*Screen)(nil)

// NewScreen returns an empty screen.
func NewScreen(t testing.TB) *Screen {
	return &Screen{t: t, changed: make(chan struct{}, 1), ended: make(chan struct{})}
}

// End says that nothing more will be printed, so that no one waits for it.
func (s *Screen) End() { close(s.ended) }

func (s *Screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.changed <- struct{}{}:
	default:
	}
	return s.text.Write(data)
}

// String is all that was printed.
func (s *Screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// Await returns once text has been printed, after whatever the last call waited for.
func (s *Screen) Await(text string) {
	s.t.Helper()
	for deadline := time.After(waitTimeout); ; {
		if at := strings.Index(s.String()[s.seen:], text); at >= 0 {
			s.seen += at + len(text)
			return
		}
		select {
		case <-s.changed:
		case <-s.ended:
			if !strings.Contains(s.String()[s.seen:], text) {
				s.t.Fatalf("it ended, and %q never appeared in:\n%s", text, s)
			}
		case <-deadline:
			s.t.Fatalf("%q never appeared in:\n%s", text, s)
		}
	}
}
