package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stackyard-dev/stackyard/internal/portal"
)

// Heartbeat is the longest that a run's stream stays silent. Proxies cut idle connections.
const Heartbeat = 15 * time.Second

// stream holds its header back until there is something to send, so that a refusal still gets its status.
type stream struct {
	w           http.ResponseWriter
	contentType string

	mu    sync.Mutex
	begun bool
}

func (s *stream) send(text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", s.contentType)
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(bodyTimeout))
	if _, err := s.w.Write([]byte(text)); err != nil {
		return errGone
	} else if control.Flush() != nil {
		return errGone
	}
	return nil
}

// errGone is a refusal only so that it is not logged as the portal's fault.
var errGone = &portal.Error{Status: http.StatusRequestTimeout, Message: "The client stopped reading."}

func (s *stream) sendJSON(before string, document any, after string) error {
	encoded, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return s.send(before + string(encoded) + after)
}

// beat sends comments until stop is called.
func (s *stream) beat() (stop func()) {
	var beating sync.WaitGroup
	done := make(chan struct{})
	beating.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(Heartbeat):
				_ = s.send(":\n\n")
			}
		}
	})
	return func() {
		close(done)
		beating.Wait()
	}
}

// streaming is a route whose answer is a series of Item.
func streaming[Item, In any](s *service, op huma.Operation, contentType string, serve func(context.Context, *In, *stream) error) {
	schemas := s.huma.OpenAPI().Components.Schemas
	op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{contentType: {
		Schema: &huma.Schema{Type: huma.TypeArray, Items: schemas.Schema(reflect.TypeFor[Item](), true, "")},
	}}}}
	huma.Register(s.huma, op, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(exchange huma.Context) {
			_, w := humago.Unwrap(exchange)
			out := &stream{w: w, contentType: contentType}
			err := serve(ctx, in, out)
			if err == nil {
				_ = out.send("")
				return
			}
			problem := s.problem(ctx, op.OperationID, err)
			if out.begun {
				// Breaking the connection keeps a part from passing for the whole. A client that resumes is told why.
				panic(http.ErrAbortHandler)
			}
			problem.write(w)
		}}, nil
	})
}

func (s *service) streamRoutes() {
	type watch struct {
		ID          int64 `path:"id"`
		After       int64 `query:"after" minimum:"0" doc:"The number of the last event already read"`
		LastEventID int64 `header:"Last-Event-ID" minimum:"0" doc:"The same as after"`
	}
	op := operation("GET /runs/{id}/stream", "watch-run", "Follow a run, as server-sent events")
	op.Description = "Each message's data is a Progress, and its id is where to resume. The stream ends once the run is neither queued nor running."
	streaming[portal.Progress](s, op, "text/event-stream", func(ctx context.Context, in *watch, out *stream) error {
		defer out.beat()()
		last := max(in.After, in.LastEventID)
		return s.p.Watch(ctx, callerOf(ctx), in.ID, last, func(progress portal.Progress) error {
			if n := len(progress.Events); n > 0 {
				last = progress.Events[n-1].Number
			}
			return out.sendJSON(fmt.Sprintf("id: %d\ndata: ", last), progress, "\n\n")
		})
	})

	op = operation("GET /audit/export", "export-audit", "Get every entry that a search picks, as a line of JSON each")
	streaming[portal.AuditEntry](s, op, "application/x-ndjson", func(ctx context.Context, query *portal.AuditQuery, out *stream) error {
		return s.p.ExportAudit(ctx, callerOf(ctx), *query, func(entry portal.AuditEntry) error { return out.sendJSON("", entry, "\n") })
	})
}
