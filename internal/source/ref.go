// Package source turns a reference to a program into a revision, and a revision into files.
//
// [Parse] reads a reference without touching the network, and [Store.Fetch] gives its files.
package source

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/network"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// Kind says where a source keeps its files.
type Kind string

// The kinds of source. An official template is a Git source.
const (
	Folder    Kind = "folder"
	Git       Kind = "git"
	Archive   Kind = "archive"
	OCI       Kind = "oci"
	ConfigMap Kind = "configmap"
	// Frozen is the copy of a folder that [Store.Save] made. It exists only in the store.
	Frozen Kind = "frozen"
)

// Ref is a parsed reference to a program.
type Ref struct {
	Kind Kind

	// Exactly one of path and remote is set.
	path   string   // absolute
	remote *url.URL // may hold credentials; an scp-like address keeps its relative path

	dir      string // the subfolder, slash-separated; "" for the top
	version  string // a git branch, tag or commit, or an OCI tag
	treePath string // "<ref>/<dir>" of a /tree/ URL, which only the repository's refs can split
	digest   string // what an archive or OCI manifest must hash to
	template string // the name of an official template

	configMap configMapOptions
}

var (
	schemePattern   = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)
	templatePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)
	digestPattern   = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
)

// Parse reads a reference. Relative local paths are relative to baseDir, and "" means ".".
// An existing folder wins over every other reading, such as an official template's name.
// A local path that does not exist is reported by [Store.Fetch].
func Parse(text, baseDir string) (Ref, error) {
	if match := schemePattern.FindStringSubmatch(text); match != nil {
		return parseURL(strings.ToLower(match[1]), text)
	}
	local, err := absolute(text, baseDir)
	if err != nil {
		return Ref{}, err
	}
	if isDir(local) {
		return Ref{Kind: Folder, path: local}, nil
	}
	if _, err := os.Stat(local); err == nil && hasArchiveExtension(local) {
		return Ref{Kind: Archive, path: local}, nil
	}
	if templatePattern.MatchString(text) {
		return parseTemplate(text, baseDir)
	}
	if remote, ok := git.ParseSCP(text); ok {
		return parseRemoteGit(remote)
	}
	return parseLocal(text, baseDir)
}

func parseURL(scheme, text string) (Ref, error) {
	switch scheme {
	case "oci":
		return parseOCI(text[len("oci://"):])
	case "frozen":
		return parseFrozen(text[len("frozen://"):])
	case "configmap", "file", "http", "https", "ssh":
	default:
		return Ref{}, fmt.Errorf("%s:// sources are not supported; use https://, http://, ssh://, file://, oci:// or configmap://", scheme)
	}
	u, err := url.Parse(text)
	if err != nil {
		return Ref{}, network.ErrMalformedURL
	}
	if scheme == "file" {
		return parseFileURL(u)
	}
	if scheme == "configmap" {
		return parseConfigMap(u)
	}
	if u.Hostname() == "" {
		return Ref{}, fmt.Errorf("the source has no host; write %s://host/path", scheme)
	}
	if scheme != "ssh" && namesArchive(u) {
		return parseRemoteArchive(u)
	}
	return parseRemoteGit(u)
}

func parseFileURL(u *url.URL) (Ref, error) {
	if u.User != nil || (u.Host != "" && u.Host != "localhost") || u.Path == "" {
		return Ref{}, errors.New("a file:// source needs an absolute path and no host, as in file:///srv/infra.git")
	}
	if namesArchive(u) {
		return parseLocalArchive(u, "")
	}
	return parseLocalGit(u, "")
}

// parseLocal reads a path that is not an existing folder, and so may carry a subfolder or options.
func parseLocal(text, baseDir string) (Ref, error) {
	u := &url.URL{}
	u.Path, u.RawQuery, _ = strings.Cut(text, "?")
	switch {
	case namesArchive(u):
		return parseLocalArchive(u, baseDir)
	case u.RawQuery != "":
		return parseLocalGit(u, baseDir)
	}
	local, err := absolute(text, baseDir)
	return Ref{Kind: Folder, path: local}, err
}

// String spells the reference without passwords, tokens or signed query strings, so it is safe
// for logs and state. Local paths are absolute.
func (r Ref) String() string {
	if r.template != "" {
		return r.template
	}
	text := r.location()
	if r.Kind == OCI && r.digest != "" {
		text += "@" + r.digest
	} else if r.Kind == OCI {
		text += ":" + r.version
	}
	switch {
	case r.treePath != "" && r.needsEndMarker():
		text += "/-/tree/" + r.escape(r.treePath)
	case r.treePath != "":
		text += "/tree/" + r.escape(r.treePath)
	case r.dir != "" || r.needsEndMarker():
		text += "//" + r.escape(r.dir)
	}
	if r.Kind == Git && r.version != "" {
		text += "?ref=" + strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(r.version))
	}
	if r.Kind == Archive && r.digest != "" {
		text += "?digest=" + r.digest
	}
	return text + r.configMap.query()
}

// Key is like String, but also tells apart archives whose URLs differ only in the query. A renewed signature does not change it.
func (r Ref) Key() string {
	text := r.String()
	if r.Kind != Archive || r.IsLocal() {
		return text
	}
	query := r.remote.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool {
		return secrecy.IsQueryParameter(name) || signingDetail.MatchString(name)
	})
	if len(query) == 0 {
		return text
	}
	separator := "?"
	if r.digest != "" {
		separator = "&"
	}
	return fmt.Sprintf("%s%squery=%.8x", text, separator, sha256.Sum256([]byte(query.Encode())))
}

// signingDetail matches what S3, Google Cloud Storage and Azure put beside a signature.
var signingDetail = regexp.MustCompile(`(?i)^(x-amz-.*|x-goog-.*|expires|googleaccessid|s[etpvr]|spr|sk[a-z]+)$`)

// IsLocal reports whether the source is read from this machine's file system.
func (r Ref) IsLocal() bool { return r.remote == nil }

// location is the folder, repository or file alone, without credentials.
func (r Ref) location() string {
	switch {
	case r.IsLocal() && r.Kind == Git:
		return (&url.URL{Scheme: "file", Path: filepath.ToSlash(r.path)}).String()
	case r.IsLocal():
		return r.path
	}
	return network.Location(r.remote)
}

func (r Ref) isSCP() bool { return r.remote != nil && !strings.HasPrefix(r.remote.Path, "/") }

// escape spells a path so that Parse reads it back.
func (r Ref) escape(p string) string {
	if r.isSCP() || r.Kind == OCI || r.Kind == Frozen || (r.Kind != Git && r.IsLocal()) {
		return p
	}
	return (&url.URL{Path: p}).EscapedPath()
}

// cutSubfolder splits "location//dir". Leading slashes belong to the location.
func cutSubfolder(p string) (location, dir string, found bool) {
	rest := strings.TrimLeft(p, "/")
	location, dir, found = strings.Cut(rest, "//")
	return p[:len(p)-len(rest)] + location, dir, found
}

// cleanSubfolder normalises a subfolder, giving "" for the top.
func cleanSubfolder(dir string) (string, error) {
	clean := path.Clean(strings.Trim(dir, "/"))
	if clean == "." {
		return "", nil
	}
	if !filepath.IsLocal(filepath.FromSlash(clean)) {
		return "", fmt.Errorf("the subfolder %q leaves the source; name a folder inside it", dir)
	}
	return clean, nil
}

func parseDigest(text string) (string, error) {
	digest := strings.ToLower(text)
	if !digestPattern.MatchString(digest) {
		return "", errors.New("the source's digest is malformed; write sha256: and 64 hexadecimal digits")
	}
	return digest, nil
}

func absolute(p, baseDir string) (string, error) {
	if !filepath.IsAbs(p) {
		p = filepath.Join(baseDir, p)
	}
	return filepath.Abs(p)
}

func isDir(p string) bool {
	info, err := os.Stat(p)
	return err == nil && info.IsDir()
}
