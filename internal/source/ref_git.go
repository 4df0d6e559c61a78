package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/network"
)

const (
	officialTemplates    = "https://github.com/pulumi/templates.git"
	envTemplates         = "STACKYARD_TEMPLATES_REPOSITORY"
	envPulumiTemplates   = "PULUMI_TEMPLATE_GIT_REPOSITORY"
	envPulumiTemplateRef = "PULUMI_TEMPLATE_BRANCH"
)

func parseRemoteGit(u *url.URL) (Ref, error) {
	ref, repository, err := parseGit(u)
	if err != nil {
		return Ref{}, err
	}
	// A password with a slash in it, or an address without its scheme, ends up in the path.
	if strings.Contains(repository, "@") {
		return Ref{}, network.ErrMalformedURL
	}
	if strings.Trim(repository, "/") == "" {
		return Ref{}, errors.New("the source names a host but no repository; write https://host/owner/repository")
	}
	if u.Hostname() == git.GistHost {
		repository = "/" + strings.TrimSuffix(path.Base(repository), ".git") + ".git"
	}
	ref.remote = &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: repository}
	return ref, nil
}

func parseLocalGit(u *url.URL, baseDir string) (Ref, error) {
	ref, repository, err := parseGit(u)
	if err != nil {
		return Ref{}, err
	}
	ref.path, err = absolute(filepath.FromSlash(repository), baseDir)
	return ref, err
}

// parseGit reads the subfolder and the ref, and gives the repository's path beside them.
func parseGit(u *url.URL) (ref Ref, repository string, err error) {
	if u.Fragment != "" {
		return Ref{}, "", errors.New("a git source takes no #fragment; choose a branch, tag or commit with ?ref=")
	}
	ref.Kind = Git
	repository, dir, marked := cutSubfolder(u.Path)
	if !marked {
		repository, dir = splitRepository(u.Hostname(), u.Path)
		if rest, ok := strings.CutPrefix(strings.TrimPrefix(dir, "-/")+"/", "tree/"); ok {
			ref.treePath, dir = strings.Trim(rest, "/"), ""
			if ref.treePath == "" || ref.treePath != path.Clean(ref.treePath) || !filepath.IsLocal(ref.treePath) {
				return Ref{}, "", errors.New("/tree/ must be followed by a branch, tag or commit, then any subfolder")
			}
		}
	}
	ref.dir = dir
	if err := ref.readGitOptions(u.RawQuery, strings.Contains(repository, "/_git/")); err != nil {
		return Ref{}, "", err
	}
	if ref.treePath != "" && ref.version != "" {
		return Ref{}, "", errors.New("the source names a ref in both /tree/ and ?ref=; keep one")
	}
	ref.dir, err = cleanSubfolder(ref.dir)
	return ref, repository, err
}

// readGitOptions refuses unknown options, since a mistyped ?ref= would deploy the default branch.
func (r *Ref) readGitOptions(rawQuery string, azure bool) error {
	options, err := url.ParseQuery(strings.ReplaceAll(rawQuery, "+", "%2B")) // as in v1.0.0+build
	if err != nil {
		return network.ErrMalformedURL
	}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		value := options.Get(key)
		switch {
		case key == "path" && azure:
			r.dir = value
		case key == "version" && azure && len(value) > 2 && slices.Contains([]string{"GB", "GT", "GC"}, value[:2]):
			r.version = value[2:]
		case key == "ref" || key == "version":
			if value == "" {
				return fmt.Errorf("the source's ?%s= is empty; name a branch, tag or commit, or leave it out", key)
			}
			r.version = value
		case key == "ref_type" || key == "timeout": // GitLab's links and kustomize add these
		default:
			return errors.New("a git source takes no option but ?ref=; an archive's URL ends in " +
				".zip, .tar.gz, .tgz or .tar, or has ?digest=")
		}
	}
	return nil
}

// splitRepository finds where the repository ends in a path that has no "//" to say so.
// host is "" for a local path.
func splitRepository(host, p string) (repository, rest string) {
	trimmed := strings.TrimLeft(p, "/")
	parts := strings.Split(strings.TrimRight(trimmed, "/"), "/")
	length := repositoryLength(host, parts)
	return p[:len(p)-len(trimmed)] + strings.Join(parts[:length], "/"), strings.Join(parts[length:], "/")
}

func repositoryLength(host string, parts []string) int {
	for i, part := range parts {
		switch {
		case strings.HasSuffix(part, ".git"):
			return i + 1
		case part == "_git": // Azure DevOps
			return min(i+2, len(parts))
		case part == "-" && i > 0: // GitLab
			return i
		case part == "tree" && i == 2 && host != "":
			return i
		}
	}
	switch {
	case host == "":
		return len(parts)
	case isAzureSSH(host):
		return min(4, len(parts)) // v3/organization/project/repository
	}
	return min(2, len(parts))
}

func isAzureSSH(host string) bool {
	return host == "ssh.dev.azure.com" || host == "vs-ssh.visualstudio.com"
}

// needsEndMarker reports whether String must mark the end of the repository's path, because Parse would otherwise split
// it elsewhere.
func (r Ref) needsEndMarker() bool {
	if r.Kind != Git {
		return false
	}
	if r.IsLocal() {
		return r.treePath != "" && !strings.HasSuffix(r.path, ".git")
	}
	if r.treePath != "" {
		repository, _ := splitRepository(r.remote.Hostname(), r.remote.Path+"/tree/"+r.treePath)
		return repository != r.remote.Path
	}
	_, rest := splitRepository(r.remote.Hostname(), r.remote.Path)
	return rest != ""
}

// parseTemplate reads name as a folder of the official templates' repository.
func parseTemplate(name, baseDir string) (Ref, error) {
	variable := envTemplates
	if os.Getenv(variable) == "" {
		variable = envPulumiTemplates
	}
	location := cmp.Or(os.Getenv(variable), officialTemplates)
	if templatePattern.MatchString(location) {
		location = "./" + location // a folder, not another template
	}
	ref, err := Parse(location, baseDir)
	if err != nil {
		return Ref{}, fmt.Errorf("%s: %w", variable, err)
	}
	if ref.Kind != Git && ref.Kind != Folder {
		return Ref{}, fmt.Errorf("%s must name a git repository, not %s", variable, ref)
	}
	ref.Kind, ref.template = Git, name
	if ref.treePath != "" {
		ref.treePath = path.Join(ref.treePath, name)
		return ref, nil
	}
	ref.dir = path.Join(ref.dir, name)
	ref.version = cmp.Or(ref.version, os.Getenv(envPulumiTemplateRef))
	return ref, nil
}
