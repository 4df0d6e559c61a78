package source

import (
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestOCIRevisions(t *testing.T) {
	registry, store := sourcetest.ServeRegistry(t, ""), newStore(t)
	address, first := registry.Push("acme/infra:stable", project)
	repository := "oci://" + registry.Host + "/acme/infra"

	tree := mustFetch(t, store, address+"//bucket", "")
	assert.Equal(t, Tree{Root: tree.Root, Dir: "bucket", Revision: first, Name: "bucket", Identity: repository + "//bucket"}, tree)
	assert.Equal(t, project, readFiles(t, tree.Root))

	_, second := registry.Push("acme/infra:stable", files{"v": "2"})
	moved := mustFetch(t, store, address, "")
	assert.Equal(t, Tree{Root: moved.Root, Dir: ".", Revision: second, Name: "infra", Identity: repository}, moved)
	assert.Equal(t, project, readFiles(t, mustFetch(t, newStore(t), repository+"@"+first, "").Root))
	assert.Equal(t, project, readFiles(t, mustFetch(t, newStore(t), address, first).Root))
	assert.Contains(t, refusal(t, store, repository+":nope", ""), `the registry has no "nope" in acme/infra`)

	registry.Close()
	assert.Equal(t, tree, mustFetch(t, store, address+"//bucket", first))
}

func TestOCICredentials(t *testing.T) {
	registry := sourcetest.ServeRegistry(t, "SECRET")
	address, digest := registry.Push("infra:1", project)
	assert.Contains(t, refusal(t, newStore(t), address, ""), "docker login "+registry.Host)
	sourcetest.Setenv(t, registry.Env)
	assert.Equal(t, digest, mustFetch(t, newStore(t), address, "").Revision)
}

func TestOCILayerChoice(t *testing.T) {
	registry := sourcetest.ServeRegistry(t, "")
	plain := static.NewLayer(sourcetest.TarGz(t, files{"layer": "plain"}), types.OCILayer)
	flux := static.NewLayer(sourcetest.TarGz(t, files{"layer": "flux"}), fluxContentType)
	other := static.NewLayer([]byte("{}"), "application/json")

	address, _ := registry.PushLayers("infra:only", plain)
	assert.Equal(t, files{"layer": "plain"}, readFiles(t, mustFetch(t, newStore(t), address, "").Root))
	address, _ = registry.PushLayers("infra:marked", plain, flux)
	assert.Equal(t, files{"layer": "flux"}, readFiles(t, mustFetch(t, newStore(t), address, "").Root))
	address, _ = registry.PushLayers("infra:unclear", plain, other)
	assert.Contains(t, refusal(t, newStore(t), address, ""), "it has 2 layers")
}
