package source

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/program"
)

const (
	// maxOriginHops ends the search through local clones that name each other as origin.
	maxOriginHops = 8
	// anyVersion stands for a path element that was nothing but a version.
	anyVersion = "*"

	maxProjectName = 100
)

var (
	// A bare number is no version: network-1 and network-2 may well be two programs.
	versionPattern = regexp.MustCompile(`(?i)(^|[-_.@])` +
		`(v?\d+(\.\d+)+|v\d+|20\d\d-?[01]\d-?[0-3]\d([-T]?\d{4,6}Z?)?|latest)` +
		`([-.]?(alpha|beta|rc|pre|dev|snapshot)([-.]?\d+)*)?(\+[0-9a-z.]+)?($|[-_.])`)
	commitSuffixPattern = regexp.MustCompile(`(^|[-_.@])g?([0-9a-f]{7,64})$`)
	// The download links of GitHub and GitLab name the repository that they are a version of.
	forgeArchivePattern = regexp.MustCompile(`^(github\.com/[^/]+/[^/]+)/archive/|^(.+?)/-/archive/`)
	unsafeNamePattern   = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

	hostAliases = map[string]string{
		"ssh.github.com":          "github.com",
		"www.github.com":          "github.com",
		"altssh.gitlab.com":       "gitlab.com",
		"altssh.bitbucket.org":    "bitbucket.org",
		"ssh.dev.azure.com":       "dev.azure.com",
		"vs-ssh.visualstudio.com": "dev.azure.com",
	}
	caseInsensitiveHosts = []string{"github.com", "gitlab.com", "bitbucket.org", "dev.azure.com"}
)

func withSubfolder(identity, dir string) string {
	if dir == "" || dir == "." {
		return identity
	}
	return identity + "//" + dir
}

// folderIdentity returns the identity that the folder would have as a git source, or its real path if it is outside git.
func folderIdentity(resolved string) string {
	for top := resolved; ; top = filepath.Dir(top) {
		if dirs, ok := git.FindDirs(top); ok {
			dir := strings.TrimPrefix(filepath.ToSlash(resolved[len(top):]), "/")
			return withSubfolder(localRepositoryIdentity(dirs, maxOriginHops), dir)
		}
		if top == filepath.Dir(top) {
			return pathIdentity(resolved)
		}
	}
}

// realPath resolves links as far as it can and ignores errors, since its callers only need a stable name.
func realPath(path string) string {
	resolved, _ := program.RealPath(path)
	return resolved
}

func pathIdentity(dir string) string { return filepath.ToSlash(realPath(dir)) }

// IdentityOutsideGit is the Identity that a folder had before it became part of a git checkout.
func (t Tree) IdentityOutsideGit() string { return pathIdentity(t.Path()) }

func gitIdentity(ref Ref) string {
	if ref.IsLocal() {
		return repositoryPathIdentity(ref.path, maxOriginHops)
	}
	return remoteRepositoryIdentity(ref.remote)
}

func repositoryPathIdentity(dir string, hops int) string {
	if dirs, ok := git.FindRepository(dir); ok {
		return localRepositoryIdentity(dirs, hops)
	}
	return trimGitSuffix(pathIdentity(dir))
}

func localRepositoryIdentity(dirs git.Dirs, hops int) string {
	own := trimGitSuffix(filepath.ToSlash(dirs.Location()))
	origin := dirs.Origin()
	if origin == "" || hops == 0 {
		return own
	}
	if schemePattern.MatchString(origin) {
		u, err := url.Parse(origin)
		if err != nil {
			return own
		}
		if u.Scheme != "file" {
			return remoteRepositoryIdentity(u)
		}
		origin = filepath.FromSlash(u.Path)
	} else if u, ok := git.ParseSCP(origin); ok {
		return remoteRepositoryIdentity(u)
	}
	dir, err := absolute(origin, dirs.Location())
	if err != nil {
		return own
	}
	return repositoryPathIdentity(dir, hops-1)
}

// remoteRepositoryIdentity leaves out the scheme and the port, which differ between HTTPS and SSH.
func remoteRepositoryIdentity(u *url.URL) string {
	host := u.Hostname()
	if u.Scheme == "ssh" {
		host = git.SSHHostName(host)
	}
	host = strings.ToLower(host)
	repository := strings.Trim(trimGitSuffix(u.Path), "/")
	if isAzureSSH(host) {
		repository = strings.TrimPrefix(repository, "v3/")
	} else if organization, ok := strings.CutSuffix(host, ".visualstudio.com"); ok {
		host, repository = "dev.azure.com", organization+"/"+strings.TrimPrefix(repository, "DefaultCollection/")
	}
	host = cmp.Or(hostAliases[host], host)
	if host == git.GistHost {
		repository = path.Base(repository)
	}
	if slices.Contains(caseInsensitiveHosts, host) {
		repository = strings.ToLower(repository)
	}
	return host + "/" + strings.Replace(repository, "/_git/", "/", 1)
}

func trimGitSuffix(p string) string {
	return strings.TrimRight(strings.TrimSuffix(strings.TrimRight(p, "/"), ".git"), "/")
}

// archiveIdentity is the archive's location without its extension or anything like a version.
func archiveIdentity(ref Ref) string {
	var host, location string
	if ref.IsLocal() {
		location = filepath.ToSlash(filepath.Join(realPath(filepath.Dir(ref.path)), filepath.Base(ref.path)))
	} else {
		host, location = strings.ToLower(ref.remote.Host), ref.remote.Path
		if match := forgeArchivePattern.FindStringSubmatch(host + location); match != nil {
			repository := strings.TrimPrefix(match[1]+match[2], host)
			return remoteRepositoryIdentity(&url.URL{Host: host, Path: repository})
		}
	}
	elements := strings.Split(archiveExtension.ReplaceAllString(location, ""), "/")
	for i, element := range elements {
		if element != "" {
			elements[i] = cmp.Or(withoutVersion(element), anyVersion)
		}
	}
	return host + strings.Join(elements, "/")
}

// withoutVersion removes version numbers, dates and a trailing commit from a file's name.
func withoutVersion(name string) string {
	if match := commitSuffixPattern.FindStringSubmatch(name); match != nil &&
		strings.ContainsAny(match[2], "0123456789") && strings.ContainsAny(match[2], "abcdef") {
		name = strings.TrimSuffix(name, match[0])
	}
	for {
		span := versionPattern.FindStringSubmatchIndex(name)
		if span == nil {
			return name
		}
		rest := name[span[len(span)-2]:] // from the separator after the version
		if span[0] == 0 {
			rest = name[span[1]:]
		}
		name = name[:span[0]] + rest
	}
}

// projectName makes a valid project name from the subfolder, or else from the last element of
// location that is more than a version.
func projectName(location, dir string) string {
	var candidates []string
	for element := range strings.SplitSeq(location, "/") {
		candidates = append(candidates, withoutVersion(element))
	}
	for _, candidate := range slices.Backward(append(candidates, path.Base(dir))) {
		if name := strings.Trim(unsafeNamePattern.ReplaceAllString(candidate, "-"), "-."); name != "" {
			return name[:min(len(name), maxProjectName)]
		}
	}
	return "program"
}
