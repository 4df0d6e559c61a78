// Package statetest serves Pulumi's backends and key services on loopback: PostgreSQL and S3 with real
// servers, and the others with fakes that are just enough for Pulumi's own CLI.
package statetest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// Service is a backend or a secrets provider, and the environment that opens it.
type Service struct {
	URL string
	Env map[string]string
	// Keys lists what a real backend holds. It is nil for a fake.
	Keys func() []string
	// Fill gives a real backend count objects of two bytes. pattern has a %d for the number of each.
	Fill func(pattern string, first, count int)
}

// serve answers one request at a time, so that a fake needs no locks of its own.
func serve(t testing.TB, mu *sync.Mutex, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := readBody(r)
		r.Body = io.NopCloser(bytes.NewReader(body))
		mu.Lock()
		defer mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

func readBody(r *http.Request) []byte {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		r.Header.Del("Content-Encoding")
		if unzipped, err := gzip.NewReader(body); err == nil {
			body = unzipped
		}
	}
	content, _ := io.ReadAll(body)
	return content
}

// decode ignores errors. A bad request's fields stay empty, which fails the test that sent it.
func decode[T any](r *http.Request) (request T) {
	_ = json.NewDecoder(r.Body).Decode(&request)
	return request
}

func reply(w http.ResponseWriter, status int, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document)
}
