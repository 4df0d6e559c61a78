package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v6/osfs"
	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/protocol"
	"github.com/go-git/go-git/v6/plumbing/protocol/capability"
	"github.com/go-git/go-git/v6/plumbing/transport"
	"github.com/go-git/go-git/v6/storage/filesystem"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/network"
)

// remoteRepository lists refs and fetches one commit over a single HTTP or SSH session.
type remoteRepository struct {
	Options
	session  transport.Session
	listed   Refs
	cleanups []func()
}

// gitService is what a session asks a server to run.
type gitService string

const (
	fetching gitService = transport.UploadPackService
	pushing  gitService = transport.ReceivePackService
)

// protocol returns version 2 only for fetching, since that version cannot push.
func (s gitService) protocol() protocol.Version {
	if s == fetching {
		return protocol.V2
	}
	return protocol.V0
}

func (s gitService) request(address *url.URL) *transport.Request {
	public := *address
	public.User = nil // the library never sees a credential that it could put in an error
	return &transport.Request{URL: &public, Command: string(s), Protocol: s.protocol()}
}

func (r *remoteRepository) Refs(ctx context.Context) (Refs, error) {
	if r.listed != nil {
		return r.listed, nil
	}
	dial := fetching.dialAsUser
	if r.Credentials != nil {
		dial = explicitAuth{creds: *r.Credentials, network: network.Open{}}.dial
	}
	session, err := dial(ctx, r.URL)
	if err != nil {
		return nil, err
	}
	r.session = session
	r.cleanups = append(r.cleanups, func() { _ = session.Close() })

	// Busy repositories have a great many other refs, such as pull requests.
	prefixes := []string{"HEAD", branchPrefix, TagPrefix}
	if r.Ref != "" {
		prefixes = append(prefixes, "refs/"+strings.TrimPrefix(r.Ref, "refs/"))
	}
	r.listed, err = listRefs(ctx, session, prefixes)
	return r.listed, err
}

// dialAsUser opens a session with whatever credentials the user of this process has.
func (s gitService) dialAsUser(ctx context.Context, address *url.URL) (transport.Session, error) {
	if address.Scheme == "ssh" {
		return s.dialSSH(ctx, address)
	}
	return s.dialHTTP(ctx, address)
}

// listRefs gives at least the refs that start with one of the prefixes.
func listRefs(ctx context.Context, session transport.Session, prefixes []string) (Refs, error) {
	advertised, err := session.GetRemoteRefs(ctx, &transport.GetRemoteRefsOptions{RefPrefixes: prefixes})
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return nil, errEmptyRepository
	}
	if err != nil {
		return nil, errGitTransfer(err)
	}
	return newRefs(advertised.References), nil
}

func (r *remoteRepository) objects(ctx context.Context, commit string) (*filesystem.Storage, error) {
	refs, err := r.Refs(ctx)
	if err != nil {
		return nil, err
	}
	dir, remove, err := cache.Temp(r.TempDir)
	if err != nil {
		return nil, fmt.Errorf("the store is not writable: %w", err)
	}
	pack, err := os.Create(filepath.Join(dir, "pack"))
	if err != nil {
		remove()
		return nil, err
	}
	storage := newStorage(osfs.New(filepath.Join(dir, "git")), nil)
	r.cleanups = append(r.cleanups, func() {
		_ = pack.Close()
		_ = storage.Close()
		remove()
	})

	request := r.requestFor(refs, commit)
	receiver := newPackReceiver(pack, r.Limits)
	err = r.session.Fetch(ctx, receiver, request)
	if errors.Is(err, transport.ErrShallowNotSupported) { // known before anything is sent
		request.Depth = 0
		err = r.session.Fetch(ctx, receiver, request)
	}
	switch {
	case receiver.overflowed:
		err = r.Limits.ErrDownloadBytes()
	case err != nil && strings.Contains(err.Error(), "not our ref"): // the protocol has only this text for it
		return nil, plumbing.ErrObjectNotFound
	case err != nil:
		return nil, errGitTransfer(err)
	default:
		err = receiver.index(ctx, storage, request.Depth != 1)
	}
	if request.Depth == 0 && errors.As(err, new(archive.LimitError)) {
		return nil, fmt.Errorf("finding %s takes the repository's whole history, which a branch or tag may avoid: %w", commit, err)
	}
	return storage, err
}

// requestFor asks for the one commit if the server can give it, and else for all history to search.
func (r *remoteRepository) requestFor(refs Refs, commit string) *transport.FetchRequest {
	if tip, ok := refs.tip(commit); ok {
		return &transport.FetchRequest{Wants: []plumbing.Hash{tip}, Depth: r.Depth}
	}
	if commitPattern.MatchString(commit) && r.session.Capabilities().Supports(capability.AllowReachableSHA1InWant) {
		return &transport.FetchRequest{Wants: []plumbing.Hash{plumbing.NewHash(commit)}, Depth: r.Depth}
	}
	request := &transport.FetchRequest{}
	wanted := map[plumbing.Hash]bool{}
	for name, ref := range refs {
		if !wanted[ref.object] && (name == "HEAD" || strings.HasPrefix(name, branchPrefix) || strings.HasPrefix(name, TagPrefix)) {
			wanted[ref.object] = true
			request.Wants = append(request.Wants, ref.object)
		}
	}
	return request
}

func (r *remoteRepository) Close() {
	for _, cleanup := range r.cleanups {
		cleanup()
	}
}
