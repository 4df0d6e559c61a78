package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/stream"
)

// streaming registers a route whose response is a stream of Item.
func streaming[Item, In any](s *service, op huma.Operation, contentType string, serve func(context.Context, *In, *stream.Stream) error) {
	schemas := s.huma.OpenAPI().Components.Schemas
	op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{contentType: {
		Schema: &huma.Schema{Type: huma.TypeArray, Items: schemas.Schema(reflect.TypeFor[Item](), true, "")},
	}}}}
	huma.Register(s.huma, op, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(exchange huma.Context) {
			_, w := humago.Unwrap(exchange)
			out := stream.New(w, contentType)
			defer out.Close()
			err := serve(ctx, in, out)
			if err == nil {
				_ = out.Send("")
				return
			}
			problem := s.problem(ctx, op.OperationID, err)
			if out.Close() {
				// The response has begun, so break the connection, or a partial response would look complete.
				// A client that resumes gets the error then.
				panic(http.ErrAbortHandler)
			}
			writeProblem(w, problem)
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
	streaming[model.Progress](s, op, stream.Events, func(ctx context.Context, in *watch, out *stream.Stream) error {
		last := max(in.After, in.LastEventID)
		return s.p.Watch(ctx, callerOf(ctx), in.ID, last, func(progress model.Progress) error {
			if n := len(progress.Events); n > 0 {
				last = progress.Events[n-1].Number
			}
			return out.Event(last, progress)
		})
	})

	op = operation("GET /audit/export", "export-audit", "Get every entry that a search picks, as a line of JSON each")
	streaming[model.AuditEntry](s, op, "application/x-ndjson", func(ctx context.Context, query *model.AuditQuery, out *stream.Stream) error {
		return s.p.Auth.ExportAudit(ctx, callerOf(ctx), *query, func(entry model.AuditEntry) error { return out.Line(entry) })
	})
}
