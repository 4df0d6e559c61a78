package sourcetest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// HTTPServer serves one repository over git's smart HTTP.
type HTTPServer struct {
	// URL is http://<Host>/acme/infra.git, with no credentials.
	URL string
	// Host is the server's address and port.
	Host string
	// Env gives a client the password, if there is one.
	Env []string
	// Close stops the server before the test ends.
	Close func()
}

// ServeOverHTTP serves the repository on loopback. A password other than "" is required of clients,
// with any user name.
func (r *Repo) ServeOverHTTP(password string) HTTPServer {
	r.t.Helper()
	server := httptest.NewServer(requirePassword(password, r.Handler()))
	r.t.Cleanup(server.Close)
	served := HTTPServer{URL: server.URL + "/" + RepoPath + ".git", Host: server.Listener.Addr().String(), Close: server.Close}
	if password != "" {
		served.Env = []string{"STACKYARD_GIT_TOKENS=" + served.Host + "=" + password}
	}
	return served
}

// Handler is `git http-backend` for the repository, for a test that needs a server of its own.
func (r *Repo) Handler() http.Handler {
	r.t.Helper()
	git, err := exec.LookPath("git")
	require.NoError(r.t, err)
	oldProtocol := r.OldProtocol
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: append(gitEnv(), "GIT_PROJECT_ROOT="+filepath.Dir(r.Dir), "GIT_HTTP_EXPORT_ALL=1"),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		rest, ok := strings.CutPrefix(request.URL.Path, "/"+RepoPath)
		rest = strings.TrimPrefix(rest, ".git")
		// Reading the body first keeps an early response from cutting it off.
		body, err := io.ReadAll(request.Body)
		if err != nil || !ok || !strings.HasPrefix(rest, "/") {
			http.NotFound(w, request)
			return
		}
		request = request.Clone(request.Context())
		request.URL.Path = "/" + filepath.Base(r.Dir) + rest
		request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		if oldProtocol {
			request.Header.Del("Git-Protocol")
		}
		backend.ServeHTTP(w, request)
	})
}

func requirePassword(password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, given, _ := request.BasicAuth(); password != "" && given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "wrong password "+given, http.StatusUnauthorized) // as careless servers do
			return
		}
		next.ServeHTTP(w, request)
	})
}
