package sourcetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"
)

// ForbiddenNamespace is the namespace in which a [Cluster] lets nobody read.
const ForbiddenNamespace = "forbidden"

// Cluster is as much of a Kubernetes API server as reading a ConfigMap takes.
type Cluster struct {
	// Env points a client at a kubeconfig whose context "test" is this cluster.
	Env []string
	// Close stops the server before the test ends.
	Close func()

	configMaps sync.Map
}

// ServeCluster starts a cluster with no ConfigMaps, on loopback.
func ServeCluster(t testing.TB) *Cluster {
	t.Helper()
	cluster := &Cluster{}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/namespaces/{namespace}/configmaps/{name}", cluster.get)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	dir := WriteFiles(t, t.TempDir(), Files{"config": fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test"}}], "clusters": [{"name": "test", "cluster": {"server": %q}}]}`, server.URL)})
	cluster.Env, cluster.Close = []string{"KUBECONFIG=" + filepath.Join(dir, "config")}, server.Close
	return cluster
}

// Put creates or replaces the ConfigMap "namespace/name", and gives its configmap:// address.
func (c *Cluster) Put(namespaceAndName string, data map[string]string, binary map[string][]byte) string {
	c.configMaps.Store(namespaceAndName, map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": data, "binaryData": binary})
	return "configmap://" + namespaceAndName
}

func (c *Cluster) get(w http.ResponseWriter, request *http.Request) {
	found, ok := c.configMaps.Load(request.PathValue("namespace") + "/" + request.PathValue("name"))
	switch {
	case request.PathValue("namespace") == ForbiddenNamespace:
		http.Error(w, `User "test" cannot get resource "configmaps"`, http.StatusForbidden)
	case !ok:
		http.NotFound(w, request)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(found)
	}
}
