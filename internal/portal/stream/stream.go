// Package stream writes streaming HTTP responses: server-sent events and lines of JSON.
package stream

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

const (
	// Events is the content type of server-sent events.
	Events = "text/event-stream"

	writeTimeout = time.Minute
)

// errGone is a *model.Error so that handlers do not log it as an internal error.
var errGone = &model.Error{Status: http.StatusRequestTimeout, Message: "The client stopped reading."}

// Stream is a streaming response.
// It sends no header until there is data, so that an early refusal can still set its own status.
type Stream struct {
	w           http.ResponseWriter
	contentType string

	mu            sync.Mutex
	beat          *time.Timer
	begun, closed bool
}

// New returns a stream, which must be closed before its handler returns.
func New(w http.ResponseWriter, contentType string) *Stream {
	return &Stream{w: w, contentType: contentType}
}

// Send writes and flushes text.
func (s *Stream) Send(text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errGone
	}
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", s.contentType)
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	if s.beat != nil {
		s.beat.Reset(model.Heartbeat)
	} else if s.contentType == Events {
		s.beat = time.AfterFunc(model.Heartbeat, func() { _ = s.Send(":\n\n") })
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := io.WriteString(s.w, text); err != nil || control.Flush() != nil {
		return errGone
	}
	return nil
}

// Line sends a document as a line of JSON.
func (s *Stream) Line(document any) error {
	encoded, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return s.Send(string(encoded) + "\n")
}

// Event sends a document as a server-sent event.
func (s *Stream) Event(id int64, document any) error {
	encoded, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return s.Send(fmt.Sprintf("id: %d\ndata: %s\n\n", id, encoded))
}

// Close stops the heartbeat, and reports whether anything was sent. It may be called more than once.
func (s *Stream) Close() (begun bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.beat != nil {
		s.beat.Stop()
	}
	return s.begun
}
