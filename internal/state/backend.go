// Package state opens Pulumi's backends and the stacks, locks and secrets managers in them.
package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/backend/diy"
	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate/client"
	logins "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/backend"
	"github.com/pulumi/pulumi/pkg/v3/registry"
	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// Backend is an open Pulumi backend.
type Backend struct {
	pulumi backend.Backend
	logins logins.LoginManager
	// store is nil on Pulumi Cloud.
	store *store
	url   string
	sink  diag.Sink
	// token is that of Pulumi Cloud, if there is one.
	token string
}

// Location is what decides a backend's URL.
type Location struct {
	// URL is the caller's own choice, if any.
	URL string
	// Project is nil outside a project.
	Project *workspace.Project
	// ProjectDir is the project's folder, or empty for a fetched source.
	ProjectDir string
	// Home holds the default backend. It is empty on a server, where that folder would not last.
	Home home.Dir
}

// Resolve returns the first of: the caller's URL, PULUMI_BACKEND_URL, the project's
// backend, the current Pulumi login and the home folder.
func (l Location) Resolve() (string, error) {
	if l.URL != "" {
		return l.URL, nil
	}
	found, from, err := pkgworkspace.GetCurrentCloudURLWithSource(pkgworkspace.Instance, env.Global(), l.Project)
	switch {
	case err != nil:
		return "", fmt.Errorf("reading the current Pulumi login: %w; set PULUMI_HOME to a folder of your own, or pass --backend", err)
	case from == pkgworkspace.CloudURLSourceProject:
		return l.resolveProjectURL(found)
	case found != "":
		return found, nil
	case l.Home == "" && env.AccessToken.Value() != "":
		return client.PulumiCloudURL, nil
	case l.Home == "":
		return "", errors.New("no backend: set one, or set PULUMI_ACCESS_TOKEN to use Pulumi Cloud")
	}
	if err := os.MkdirAll(l.Home.State(), 0o700); err != nil {
		return "", fmt.Errorf("creating the state folder: %w; set STACKYARD_HOME to a writable folder", err)
	}
	return HomeURL(l.Home), nil
}

// HomeURL is the default backend, a folder in Stackyard's home.
func HomeURL(dir home.Dir) string {
	return diy.FilePathPrefix + (&url.URL{Path: dir.State()}).EscapedPath()
}

// resolveProjectURL makes a project's relative file backend relative to the project, not to the working directory.
func (l Location) resolveProjectURL(projectURL string) (string, error) {
	path, isFile := strings.CutPrefix(projectURL, diy.FilePathPrefix)
	if !isFile || filepath.IsAbs(path) || strings.HasPrefix(path, "~") {
		return projectURL, nil
	}
	if l.ProjectDir == "" {
		return "", fmt.Errorf("the project keeps its state in %s, inside a copy of its source where it would be lost: name another backend", projectURL)
	}
	return diy.FilePathPrefix + (&url.URL{Path: l.ProjectDir}).EscapedPath() + "/" + path, nil
}

// Open connects to the backend at rawURL. It never changes Pulumi's current login.
func Open(ctx context.Context, rawURL string, sink diag.Sink) (*Backend, error) {
	b := &Backend{url: rawURL, sink: sink, logins: logins.NewLoginManager(sink, nil)}
	_, err := url.Parse(rawURL)
	switch {
	case err != nil:
		// The parser's error is left out, since it quotes pieces of the URL, which may hold a password.
		return nil, fmt.Errorf("backend %q is not a valid URL: escape characters such as %%, / and @ in a password or a folder's name", b)
	case diy.IsDIYBackendURL(rawURL):
		if b.pulumi, err = diy.New(ctx, sink, withoutSidecars(rawURL), nil); err == nil {
			b.store, err = openStore(ctx, rawURL)
		}
	case strings.HasPrefix(rawURL, "https://") || strings.HasPrefix(rawURL, "http://"):
		err = b.logIn(ctx)
	default:
		return nil, fmt.Errorf("backend %q is not a file://, s3://, gs://, azblob://, postgres:// or https:// URL", b)
	}
	if err != nil {
		cause := secrecy.RedactIn(strings.ReplaceAll(err.Error(), withoutSidecars(rawURL), rawURL), rawURL)
		if errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(rawURL, diy.FilePathPrefix) {
			cause += "; correct the URL, or create the folder if it is to be new"
		}
		return nil, fmt.Errorf("opening the backend: %s", cause)
	}
	return b, nil
}

// String is the backend's URL without credentials.
func (b *Backend) String() string { return secrecy.Redact(b.url) }

// SelfManaged is false for Pulumi Cloud.
func (b *Backend) SelfManaged() bool { return b.store != nil }

// Registry resolves the package names of a project's `packages:`.
func (b *Backend) Registry() registry.Registry { return b.pulumi.GetReadOnlyCloudRegistry() }

// Close releases the connection.
func (b *Backend) Close() error {
	if b.store == nil {
		return nil
	}
	return b.store.bucket.Close()
}

func (b *Backend) notef(format string, args ...any) {
	b.sink.Infoerrf(diag.RawMessage("", fmt.Sprintf(format, args...)))
}
