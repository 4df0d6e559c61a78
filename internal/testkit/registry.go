package testkit

import (
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

// Registry offers the package "word", which knows its own version, to the package managers of Node.js, Python and Go.
type Registry struct {
	t   testing.TB
	dir string
	URL string

	mu       sync.Mutex
	versions []string
	// gate, if set, holds up npm's downloads.
	gate *Gate
}

// NewRegistry serves version 1.0.0 on loopback.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{t: t, dir: t.TempDir()}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(server.Close)
	r.URL = server.URL
	r.Publish("1.0.0")
	return r
}

// Publish adds a version, which becomes the latest.
func (r *Registry) Publish(version string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.versions = append(r.versions, version)
	info, module, goMod := "word-"+version+".dist-info/", "example.test/word", "module example.test/word\n"
	sourcetest.WriteFiles(r.t, r.dir, Files{
		"word-" + version + ".tgz": string(sourcetest.TarGz(r.t, Files{
			"package/package.json": `{"name": "word", "version": "` + version + `"}`, "package/index.js": `exports.version = "` + version + `";`,
		})),
		"word-" + version + "-py3-none-any.whl": string(sourcetest.Zip(r.t, Files{
			"word.py": `VERSION = "` + version + `"`, info + "RECORD": "",
			info + "METADATA": "Metadata-Version: 2.1\nName: word\nVersion: " + version + "\n",
			info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		})),
		"simple/word/index.html":             `<a href="/word-` + version + `-py3-none-any.whl">word-` + version + `-py3-none-any.whl</a>`,
		module + "/@v/list":                  "v" + strings.Join(r.versions, "\nv") + "\n",
		module + "/@v/v" + version + ".info": `{"Version": "v` + version + `"}`,
		module + "/@v/v" + version + ".mod":  goMod,
		module + "/@v/v" + version + ".zip": string(sourcetest.Zip(r.t, Files{
			module + "@v" + version + "/go.mod": goMod, module + "@v" + version + "/word.go": "package word\nconst Version = \"" + version + "\"",
		})),
	})
}

// HoldDownloads sends downloads to a gate, until it is called with nil.
func (r *Registry) HoldDownloads(gate *Gate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gate = gate
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	versions, gate := r.versions, r.gate
	r.mu.Unlock()
	w.Header().Set("Cache-Control", "no-store")
	if request.URL.Path != "/word" {
		if gate != nil {
			http.Redirect(w, request, gate.URL, http.StatusFound)
			return
		}
		http.FileServer(http.Dir(r.dir)).ServeHTTP(w, request)
		return
	}
	described := map[string]any{}
	for _, version := range versions {
		name := "word-" + version + ".tgz"
		content, _ := os.ReadFile(filepath.Join(r.dir, name))
		dist := map[string]string{"tarball": r.URL + "/" + name, "shasum": fmt.Sprintf("%x", sha1.Sum(content))}
		described[version] = map[string]any{"name": "word", "version": version, "dist": dist}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"name": "word", "versions": described, "dist-tags": map[string]string{"latest": versions[len(versions)-1]}})
}

// Machine returns a new machine that uses the registry.
func (r *Registry) Machine() *Machine { return r.UseOn(New(r.t)) }

// UseOn has a machine install from the registry alone. Pulumi's SDKs are on the search paths, which keeps installs small.
func (r *Registry) UseOn(m *Machine) *Machine {
	sitePackages, err := filepath.Glob(Tool(r.t, "python", "lib") + "/python*/site-packages")
	require.NoError(r.t, err)
	require.NoError(r.t, os.Symlink(Tool(r.t, "python", "bin", "uv"), m.Path("uv")))
	m.Setenv([]string{
		"PATH=" + Tool(r.t, "node", "node_modules", ".bin") + ":" + m.Dir + ":" + m.Env["PATH"],
		"NODE_PATH=" + Tool(r.t, "node", "node_modules"), "PYTHONPATH=" + sitePackages[0],
		"npm_config_registry=" + r.URL, "npm_config_offline=false", "npm_config_cache=" + r.t.TempDir(), "YARN_REGISTRY=" + r.URL,
		"YARN_DISABLE_SELF_UPDATE_CHECK=true", "PIP_FIND_LINKS=" + r.dir,
		"UV_PYTHON=" + m.Env["PULUMI_PYTHON_CMD"], "UV_OFFLINE=1", "UV_FIND_LINKS=" + r.dir,
		"GOPROXY=" + r.URL, "GOMODCACHE=" + r.t.TempDir(), "GOFLAGS=-modcacherw",
	})
	return m
}
