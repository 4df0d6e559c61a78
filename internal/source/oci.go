package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/stackyard-dev/stackyard/internal/network"
)

const fluxContentType = "application/vnd.cncf.flux.content.v1.tar+gzip"

var errMalformedOCI = errors.New("the source is not a valid OCI reference; write oci://host/repository:tag or " +
	"oci://host/repository@sha256:<hex>, with the repository in lower case and credentials left to `docker login`")

// parseOCI reads "host/repository[:tag][@digest][//dir]".
func parseOCI(text string) (Ref, error) {
	location, dir, _ := cutSubfolder(text)
	location, digest, pinned := strings.Cut(location, "@")
	host, repository, _ := strings.Cut(location, "/")
	repository, tag, tagged := strings.Cut(repository, ":")
	if host == "" || repository == "" || (tagged && tag == "") {
		return Ref{}, errMalformedOCI
	}
	ref := Ref{Kind: OCI, remote: &url.URL{Scheme: "oci", Host: host, Path: "/" + repository}, version: cmp.Or(tag, "latest")}
	// The library would take a first element without a dot or port for a user of its default registry.
	parsed, err := name.NewTag(host+"/"+repository+":"+ref.version, name.WithDefaultRegistry(""))
	if err != nil || parsed.RegistryStr() == "" || ref.location() != "oci://"+host+"/"+repository {
		return Ref{}, errMalformedOCI
	}
	if pinned {
		if ref.digest, err = parseDigest(digest); err != nil {
			return Ref{}, err
		}
	}
	ref.dir, err = cleanSubfolder(dir)
	return ref, err
}

func (f fetcher) fetchOCI(ctx context.Context, revision string) (Tree, error) {
	digest, err := f.requiredDigest(revision)
	if err != nil {
		return Tree{}, err
	}
	if digest == "" || !f.has(digest) {
		if digest, err = f.storeArtifact(ctx, digest); err != nil {
			return Tree{}, err
		}
	}
	return f.unpackedTree(digest, "oci://"+strings.ToLower(f.ref.remote.Host)+f.ref.remote.Path)
}

// storeArtifact brings the artifact with the given digest, or else the reference's tag, into the
// store, and gives its manifest's digest.
func (f fetcher) storeArtifact(ctx context.Context, digest string) (string, error) {
	var options []name.Option
	if network.IsLoopback(f.ref.remote.Hostname()) {
		options = append(options, name.Insecure)
	}
	repository, err := name.NewRepository(f.ref.remote.Host+f.ref.remote.Path, options...)
	if err != nil {
		return "", errMalformedOCI
	}
	var wanted name.Reference = repository.Tag(f.ref.version)
	if digest != "" {
		wanted = repository.Digest(digest)
	}
	descriptor, err := remote.Get(wanted, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithTransport(httpsBeyondLoopback{remote.DefaultTransport}))
	if err != nil {
		return "", errRegistry(err, wanted)
	}
	digest = descriptor.Digest.String()
	if f.has(digest) {
		return digest, nil
	}
	layer, err := f.contentLayer(descriptor)
	if err != nil {
		return "", err
	}
	content, err := layer.Compressed() // verifies the layer's digest as it is read
	if err != nil {
		return "", errRegistry(err, wanted)
	}
	defer func() { _ = content.Close() }()
	spooled, err := f.spool(ctx, content)
	if err != nil {
		return "", err
	}
	defer spooled.discard()
	return digest, f.addArchive(ctx, digest, spooled)
}

// contentLayer picks the layer that Flux marks as content, or the only layer.
func (f fetcher) contentLayer(descriptor *remote.Descriptor) (v1.Layer, error) {
	const advice = "push the program's folder with `flux push artifact`"
	if descriptor.MediaType.IsIndex() {
		return nil, errors.New("it is an index of images, not an artifact; " + advice)
	}
	image, err := descriptor.Image()
	if err != nil {
		return nil, fmt.Errorf("it is not an artifact (%w); %s", err, advice)
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, fmt.Errorf("its manifest is malformed (%w); %s", err, advice)
	}
	index := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool { return layer.MediaType == fluxContentType })
	if index < 0 && len(manifest.Layers) != 1 {
		return nil, fmt.Errorf("it has %d layers and none is marked as its content; %s", len(manifest.Layers), advice)
	}
	layer := manifest.Layers[max(index, 0)]
	if layer.Size > f.limits.MaxBytes {
		return nil, f.limits.ErrDownloadBytes()
	}
	return image.LayerByDigest(layer.Digest)
}

func errRegistry(err error, wanted name.Reference) error {
	var refusal *transport.Error
	if !errors.As(err, &refusal) {
		return network.ErrTransfer(err)
	}
	switch refusal.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return network.ErrStatus(refusal.StatusCode, "check the name, and sign in with `docker login "+wanted.Context().RegistryStr()+"`")
	case http.StatusNotFound:
		return fmt.Errorf("the registry has no %q in %s; check the repository and the tag",
			wanted.Identifier(), wanted.Context().RepositoryStr())
	}
	return network.ErrStatus(refusal.StatusCode, "check the address, or try again later")
}

// httpsBeyondLoopback stops the library from falling back to plain HTTP on private networks.
type httpsBeyondLoopback struct{ next http.RoundTripper }

func (t httpsBeyondLoopback) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && !network.IsLoopback(request.URL.Hostname()) {
		return nil, errors.New("plain HTTP is used only for a registry on loopback")
	}
	return t.next.RoundTrip(request)
}
