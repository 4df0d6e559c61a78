package source

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/blake3"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

// serveArtifact answers with each of the failures in turn, and then with content.
func serveArtifact(t *testing.T, content []byte, failures ...int) (address string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if index := int(requests.Add(1)) - 1; index < len(failures) {
			w.WriteHeader(failures[index])
			return
		}
		_, _ = w.Write(content)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/artifact.tar.gz", requests
}

func TestFluxArtifactDigests(t *testing.T) {
	content := sourcetest.TarGz(t, files{"app/Pulumi.yaml": manifest, "app/link": sourcetest.Symlink("/outside")})
	address, _ := serveArtifact(t, content)
	for _, digest := range []string{
		sourcetest.Digest(content), strings.TrimPrefix(sourcetest.Digest(content), "sha256:"),
		fmt.Sprintf("sha384:%x", sha512.Sum384(content)), fmt.Sprintf("sha512:%x", sha512.Sum512(content)),
		fmt.Sprintf("blake3:%x", blake3.Sum256(content)),
	} {
		workspace := Workspace{Root: t.TempDir(), Dir: "./app"}
		require.NoError(t, workspace.WriteFluxArtifact(t.Context(), address, digest))
		assert.Equal(t, files{"app/Pulumi.yaml": manifest}, readFiles(t, workspace.Root))
	}
	for digest, want := range map[string]string{"": "no digest", "md5:00": `by "md5"`, sourcetest.Digest(nil): "not the expected"} {
		workspace := Workspace{Root: t.TempDir()}
		assert.ErrorContains(t, workspace.WriteFluxArtifact(t.Context(), address, digest), want)
		assert.Empty(t, readFiles(t, workspace.Root))
	}
}

func TestFluxArtifactRetries(t *testing.T) {
	defer func(delay time.Duration) { fluxRetryDelay = delay }(fluxRetryDelay)
	fluxRetryDelay = 0
	content := sourcetest.TarGz(t, project)
	for _, test := range []struct {
		failures []int
		requests int32
		refusal  string
	}{
		{[]int{500, 429, 503}, 4, ""},
		{[]int{500, 500, 500, 502}, 4, "502 Bad Gateway"},
		{[]int{403}, 1, "403 Forbidden"},
		{[]int{503, 404}, 2, ErrArtifactGone.Error()},
	} {
		address, requests := serveArtifact(t, content, test.failures...)
		if err := (Workspace{Root: t.TempDir()}).WriteFluxArtifact(t.Context(), address, sourcetest.Digest(content)); test.refusal == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, test.refusal)
		}
		assert.Equal(t, test.requests, requests.Load())
	}
}

func TestFluxArtifactLimit(t *testing.T) {
	content := sourcetest.TarGz(t, files{"large": strings.Repeat("x", 2000)})
	address, _ := serveArtifact(t, content)
	write := func(limit string) error {
		t.Setenv(envFluxMaxBytes, limit)
		return Workspace{Root: t.TempDir(), Limits: archive.Limits{MaxBytes: 1}}.WriteFluxArtifact(t.Context(), address, sourcetest.Digest(content))
	}
	assert.ErrorContains(t, write("1024"), "limit of 1 KiB; raise FLUX_MAX_UNTAR_SIZE_BYTES")
	assert.ErrorContains(t, write("lots"), "-1 for no limit")
	assert.NoError(t, write("-1"))
}
