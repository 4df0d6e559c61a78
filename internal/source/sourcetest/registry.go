package sourcetest

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"
)

// Registry is an OCI registry on loopback.
type Registry struct {
	// Host is the registry's address and port.
	Host string
	// Env points a client at a Docker configuration that holds the password, if there is one.
	Env []string
	// Close stops the registry before the test ends.
	Close func()

	t        testing.TB
	password string
}

// ServeRegistry starts an empty registry. A password other than "" is required of clients.
func ServeRegistry(t testing.TB, password string) *Registry {
	t.Helper()
	server := httptest.NewServer(requirePassword(password, registry.New(registry.Logger(log.New(io.Discard, "", 0)))))
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	config := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("test:"+password)))
	return &Registry{
		Host:  host,
		Env:   []string{"DOCKER_CONFIG=" + WriteFiles(t, t.TempDir(), Files{"config.json": config})},
		Close: server.Close,
		t:     t, password: password,
	}
}

// Push stores files under "repository:tag" in the layout of `flux push artifact`, and gives the
// artifact's oci:// address and its digest.
func (r *Registry) Push(repositoryAndTag string, files Files) (address, digest string) {
	r.t.Helper()
	return r.PushLayers(repositoryAndTag, static.NewLayer(TarGz(r.t, files), "application/vnd.cncf.flux.content.v1.tar+gzip"))
}

// PushLayers is Push for an artifact with any layers.
func (r *Registry) PushLayers(repositoryAndTag string, layers ...v1.Layer) (address, digest string) {
	r.t.Helper()
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.cncf.flux.config.v1+json")
	artifact, err := mutate.AppendLayers(base, layers...)
	require.NoError(r.t, err)
	tag, err := name.NewTag(r.Host + "/" + repositoryAndTag)
	require.NoError(r.t, err)
	require.NoError(r.t, remote.Write(tag, artifact, remote.WithAuth(&authn.Basic{Username: "test", Password: r.password})))
	hash, err := artifact.Digest()
	require.NoError(r.t, err)
	return "oci://" + r.Host + "/" + repositoryAndTag, hash.String()
}
