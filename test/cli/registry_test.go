package cli_test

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
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// registry offers the package "word", which knows its own version, to npm, Yarn, pip, uv and Go.
type registry struct {
	t   *testing.T
	dir string
	url string

	mu       sync.Mutex
	versions []string
	// gate, if set, holds up npm's downloads.
	gate *testkit.Gate
}

func newRegistry(t *testing.T) *registry {
	r := &registry{t: t, dir: t.TempDir()}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL
	r.publish("1.0.0")
	return r
}

func (r *registry) publish(version string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.versions = append(r.versions, version)
	info, module, goMod := "word-"+version+".dist-info/", "example.test/word", "module example.test/word\n"
	sourcetest.WriteFiles(r.t, r.dir, files{
		"word-" + version + ".tgz": string(sourcetest.TarGz(r.t, files{
			"package/package.json": `{"name": "word", "version": "` + version + `"}`, "package/index.js": `exports.version = "` + version + `";`,
		})),
		"word-" + version + "-py3-none-any.whl": string(sourcetest.Zip(r.t, files{
			"word.py": `VERSION = "` + version + `"`, info + "RECORD": "",
			info + "METADATA": "Metadata-Version: 2.1\nName: word\nVersion: " + version + "\n",
			info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		})),
		module + "/@v/list":                  "v" + strings.Join(r.versions, "\nv") + "\n",
		module + "/@v/v" + version + ".info": `{"Version": "v` + version + `"}`,
		module + "/@v/v" + version + ".mod":  goMod,
		module + "/@v/v" + version + ".zip": string(sourcetest.Zip(r.t, files{
			module + "@v" + version + "/go.mod": goMod, module + "@v" + version + "/word.go": "package word\nconst Version = \"" + version + "\"",
		})),
	})
}

func (r *registry) holdDownloads(gate *testkit.Gate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gate = gate
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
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
		dist := map[string]string{"tarball": r.url + "/" + name, "shasum": fmt.Sprintf("%x", sha1.Sum(content))}
		described[version] = map[string]any{"name": "word", "version": version, "dist": dist}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"name": "word", "versions": described, "dist-tags": map[string]string{"latest": versions[len(versions)-1]}})
}

// machine installs from the registry alone. Pulumi's SDKs are on the search paths, which keeps installs small.
func (r *registry) machine() *testkit.Machine {
	m := testkit.New(r.t)
	sitePackages, err := filepath.Glob(testkit.Tool(r.t, "python", "lib") + "/python*/site-packages")
	require.NoError(r.t, err)
	require.NoError(r.t, os.Symlink(testkit.Tool(r.t, "python", "bin", "uv"), m.Path("uv")))
	m.Setenv([]string{
		"PATH=" + testkit.Tool(r.t, "node", "node_modules", ".bin") + ":" + m.Dir + ":" + m.Env["PATH"],
		"NODE_PATH=" + testkit.Tool(r.t, "node", "node_modules"), "PYTHONPATH=" + sitePackages[0],
		"npm_config_registry=" + r.url, "npm_config_offline=false", "npm_config_cache=" + r.t.TempDir(), "YARN_REGISTRY=" + r.url,
		"YARN_DISABLE_SELF_UPDATE_CHECK=true", "PIP_FIND_LINKS=" + r.dir,
		"UV_PYTHON=" + m.Env["PULUMI_PYTHON_CMD"], "UV_OFFLINE=1", "UV_FIND_LINKS=" + r.dir,
		"GOPROXY=" + r.url, "GOMODCACHE=" + r.t.TempDir(), "GOFLAGS=-modcacherw",
	})
	return m
}
