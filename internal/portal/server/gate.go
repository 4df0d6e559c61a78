package server

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// gate serves the endpoints that runners call, as run.Gate describes.
func gate(p *portal.Portal, log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, serve func(w http.ResponseWriter, r *http.Request, runID int64, token string) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			// A malformed ID parses as one that no run has, and is refused below.
			runID, _ := strconv.ParseInt(r.PathValue("run"), 10, 64)
			err := serve(w, r, runID, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
			if refused, is := errors.AsType[*model.Error](err); is {
				http.Error(w, refused.Message, refused.Status)
			} else if err != nil {
				log.Error("answering a runner", "run", runID, "error", err)
				http.Error(w, "the portal failed; its log says why", http.StatusServiceUnavailable)
			}
		})
	}
	route("POST "+portal.GatePath+"{run}/begin", func(w http.ResponseWriter, r *http.Request, runID int64, token string) error {
		err := p.Begin(r.Context(), runID, token)
		if err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	})
	route("GET "+portal.GatePath+"{run}/trees/{key}", func(w http.ResponseWriter, r *http.Request, runID int64, token string) error {
		content, err := p.Tree(r.Context(), runID, token, r.PathValue("key"))
		if err == nil {
			w.Header().Set("Content-Type", "application/gzip")
			_, _ = w.Write(content)
		}
		return err
	})
	return mux
}
