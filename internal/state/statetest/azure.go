package statetest

import (
	"bytes"
	"encoding/xml"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
)

const azureContainer = "/account/state"

type azure struct{ objects }

// Azure serves a fake of Azure Blob Storage. The URL has a prefix.
func Azure(t testing.TB) Service {
	a, mux := azure{objects{}}, http.NewServeMux()
	mux.HandleFunc("GET "+azureContainer, a.serveList)
	mux.HandleFunc(azureContainer+"/{key...}", a.serveBlob)
	host := serve(t, &sync.Mutex{}, mux).Listener.Addr().String()
	return Service{
		URL: "azblob://state/team/a?protocol=http&localemu=true&domain=" + host,
		Env: map[string]string{"AZURE_STORAGE_ACCOUNT": "account", "AZURE_STORAGE_KEY": "a2V5"},
	}
}

func (a azure) serveBlob(w http.ResponseWriter, r *http.Request) {
	key, copySource := r.PathValue("key"), r.Header.Get("x-ms-copy-source")
	if r.Method == http.MethodPut && copySource == "" {
		a.put(key, readBody(r))
		w.WriteHeader(http.StatusCreated)
		return
	}
	found, exists := a.objects[key]
	if source, err := url.Parse(copySource); copySource != "" && err == nil {
		found, exists = a.objects[strings.TrimPrefix(source.Path, azureContainer+"/")]
	}
	switch {
	case !exists:
		w.Header().Set("x-ms-error-code", "BlobNotFound")
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodPut:
		a.put(key, found.content)
		w.Header().Set("x-ms-copy-status", "success")
		w.WriteHeader(http.StatusAccepted)
	case r.Method == http.MethodDelete:
		delete(a.objects, key)
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("x-ms-creation-time", found.modified.Format(http.TimeFormat))
		http.ServeContent(w, r, "", found.modified, bytes.NewReader(found.content))
	}
}

func (a azure) serveList(w http.ResponseWriter, r *http.Request) {
	type entry struct {
		Name     string
		Modified string `xml:"Properties>Last-Modified"`
		Size     int    `xml:"Properties>Content-Length"`
	}
	type folder struct{ Name string }
	var listing struct {
		XMLName xml.Name `xml:"EnumerationResults"`
		Blobs   []entry  `xml:"Blobs>Blob"`
		Folders []folder `xml:"Blobs>BlobPrefix"`
	}
	keys, folders := a.list(r.FormValue("prefix"), r.FormValue("delimiter"))
	for _, key := range keys {
		found := a.objects[key]
		listing.Blobs = append(listing.Blobs, entry{key, found.modified.Format(http.TimeFormat), len(found.content)})
	}
	for _, name := range folders {
		listing.Folders = append(listing.Folders, folder{name})
	}
	_ = xml.NewEncoder(w).Encode(listing)
}
