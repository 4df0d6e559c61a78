// Package api is the portal's REST API: a thin view of package portal, described by an OpenAPI document.
package api

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/rollout"
)

// bodyTimeout is how long a client may take to send a body, or to read a part of a stream.
const bodyTimeout = time.Minute

type service struct {
	p        *portal.Portal
	rollouts *rollout.Service
	log      *slog.Logger
	mux      *http.ServeMux
	huma     huma.API
}

type callerKey struct{}

// New serves everything under /api/. The server bounds the size of bodies, with http.MaxBytesHandler.
func New(p *portal.Portal, rollouts *rollout.Service, log *slog.Logger) http.Handler {
	s := &service{p: p, rollouts: rollouts, log: log, mux: http.NewServeMux()}
	config := huma.DefaultConfig("Stackyard portal", "1")
	// Turn off huma's own pages, which load scripts from other sites, and its hook, which adds "$schema" to every body.
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	format := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: readJSON}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	// A misspelt filter must not silently match everything.
	config.RejectUnknownQueryParameters = true
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	s.huma = humago.New(s.mux, config)

	s.catalogRoutes()
	s.instanceRoutes()
	s.operationRoutes()
	s.runRoutes()
	s.rolloutRoutes()
	s.peopleRoutes()
	s.streamRoutes()
	document := sync.OnceValues(func() (json.RawMessage, error) { return json.Marshal(s.huma.OpenAPI()) })
	route(s, operation("GET /openapi.json", "get-openapi", "Get this document"),
		func(context.Context, *auth.Caller, *struct{}) (any, error) { return document() })
	return s
}

// Document returns the OpenAPI document. It needs no running portal.
func Document() ([]byte, error) {
	return json.MarshalIndent(New(&portal.Portal{}, nil, nil).(*service).huma.OpenAPI(), "", "  ")
}

// ServeHTTP signs the caller in before anything else, so that no route can be left open.
func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	caller, err := s.p.Auth.CallerOfToken(r.Context(), bearerToken(r), r.RemoteAddr)
	if err == nil {
		err = s.checkAddress(w, r)
	}
	if err != nil {
		writeProblem(w, s.problem(r.Context(), "sign-in", err))
		return
	}
	s.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// checkAddress refuses a path that no route has, and text that a database could not compare.
func (s *service) checkAddress(w http.ResponseWriter, r *http.Request) error {
	query, err := url.QueryUnescape(r.URL.RawQuery)
	if text := r.URL.Path + "?" + query; err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return &model.Error{Status: http.StatusBadRequest, Message: "The address must be percent-encoded UTF-8 text with no NUL character."}
	}
	if _, pattern := s.mux.Handler(r); pattern != "" {
		return nil
	}
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return &model.Error{Status: http.StatusNotFound, Message: "The API has no such route. " + model.APIPrefix + "/openapi.json lists those that it has."}
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return &model.Error{Status: http.StatusMethodNotAllowed, Message: "This route takes " + strings.Join(allowed, " or ") + "."}
}

// operation describes a route with a pattern such as "GET /runs/{id}".
func operation(pattern, id, summary string) huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	tag, _, _ := strings.Cut(path[1:], "/")
	return huma.Operation{
		Method: method, Path: model.APIPrefix + path, OperationID: id, Summary: summary, Tags: []string{strings.TrimSuffix(tag, ".json")},
		MaxBodyBytes: -1, BodyReadTimeout: bodyTimeout,
	}
}

// acceptedOperation is an operation that answers 202, with work that goes on after the response.
func acceptedOperation(pattern, id, summary string) huma.Operation {
	op := operation(pattern, id, summary)
	op.DefaultStatus = http.StatusAccepted
	return op
}

func createdOperation(pattern, id, summary string) huma.Operation {
	op := operation(pattern, id, summary)
	op.DefaultStatus = http.StatusCreated
	return op
}

type reply[Body any] struct{ Body Body }

func callerOf(ctx context.Context) *auth.Caller { return ctx.Value(callerKey{}).(*auth.Caller) }

func route[In, Out any](s *service, op huma.Operation, serve func(context.Context, *auth.Caller, *In) (Out, error)) {
	huma.Register(s.huma, op, func(ctx context.Context, in *In) (*reply[Out], error) {
		body, err := serve(ctx, callerOf(ctx), in)
		if err != nil {
			return nil, s.problem(ctx, op.OperationID, err)
		}
		return &reply[Out]{body}, nil
	})
}

// action registers a route whose response has no body.
func action[In any](s *service, op huma.Operation, serve func(context.Context, *auth.Caller, *In) error) {
	huma.Register(s.huma, op, func(ctx context.Context, in *In) (*struct{}, error) {
		if err := serve(ctx, callerOf(ctx), in); err != nil {
			return nil, s.problem(ctx, op.OperationID, err)
		}
		return nil, nil
	})
}

// asPage returns a whole list as one page, so that the list can gain paging later without breaking clients.
func asPage[T any](items []T, err error) (model.Page[T], error) {
	return model.Page[T]{Items: append([]T{}, items...)}, err
}

// orEmpty returns an optional request body, or the zero value if it was left out.
func orEmpty[Body any](body *Body) Body {
	if body == nil {
		body = new(Body)
	}
	return *body
}
