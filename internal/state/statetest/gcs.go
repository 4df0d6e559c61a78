package statetest

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strconv"
	"sync"
	"testing"
)

type gcs struct{ objects }

// GCS serves a fake of Google Cloud Storage. The URL has a prefix.
func GCS(t testing.TB) Service {
	g, mux := gcs{objects{}}, http.NewServeMux()
	const collection = "/storage/v1/b/state/o"
	mux.HandleFunc("GET "+collection, g.serveList)
	mux.HandleFunc("POST /upload"+collection, g.serveUpload)
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, string){
		"GET " + collection + "/{key}": func(w http.ResponseWriter, _ *http.Request, key string) {
			reply(w, http.StatusOK, g.describe(key))
		},
		"DELETE " + collection + "/{key}": func(_ http.ResponseWriter, _ *http.Request, key string) { delete(g.objects, key) },
		"POST " + collection + "/{key}/rewriteTo/b/state/o/{to}": func(w http.ResponseWriter, r *http.Request, key string) {
			g.put(r.PathValue("to"), g.objects[key].content)
			reply(w, http.StatusOK, map[string]any{"done": true, "resource": g.describe(r.PathValue("to"))})
		},
		"GET /state/{key...}": func(w http.ResponseWriter, r *http.Request, key string) {
			http.ServeContent(w, r, "", g.objects[key].modified, bytes.NewReader(g.objects[key].content))
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if _, exists := g.objects[r.PathValue("key")]; !exists {
				reply(w, http.StatusNotFound, map[string]any{"error": map[string]any{"code": http.StatusNotFound, "message": "no such object"}})
				return
			}
			handle(w, r, r.PathValue("key"))
		})
	}
	host := serve(t, &sync.Mutex{}, mux).Listener.Addr().String()
	return Service{URL: "gs://state/team/a", Env: map[string]string{
		"STORAGE_EMULATOR_HOST": host, "GOOGLE_OAUTH_ACCESS_TOKEN": "token",
		// Google's client would otherwise look for a metadata server.
		"GCE_METADATA_HOST": host,
	}}
}

func (g gcs) describe(key string) map[string]any {
	found := g.objects[key]
	return map[string]any{"bucket": "state", "name": key, "size": strconv.Itoa(len(found.content)), "updated": found.modified}
}

func (g gcs) serveList(w http.ResponseWriter, r *http.Request) {
	keys, folders := g.list(r.FormValue("prefix"), r.FormValue("delimiter"))
	var items []any
	for _, key := range keys {
		items = append(items, g.describe(key))
	}
	reply(w, http.StatusOK, map[string]any{"items": items, "prefixes": folders})
}

// serveUpload takes two parts: the object's description, then its content.
func (g gcs) serveUpload(w http.ResponseWriter, r *http.Request) {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	reader := multipart.NewReader(r.Body, parameters["boundary"])
	var parts [2][]byte
	for i := range parts {
		part, err := reader.NextPart()
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		parts[i], _ = io.ReadAll(part)
	}
	var described struct{ Name string }
	_ = json.Unmarshal(parts[0], &described)
	g.put(described.Name, parts[1])
	reply(w, http.StatusOK, g.describe(described.Name))
}
