package git

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/network"
)

var schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// A host of one letter is a Windows drive.
var scpPattern = regexp.MustCompile(`^(?:([\w.+-]+)@)?(\w[\w.-]+):(.+)$`)

// ParseSCP reads git's "user@host:path" spelling of an SSH address.
func ParseSCP(text string) (*url.URL, bool) {
	address, query, _ := strings.Cut(text, "?")
	match := scpPattern.FindStringSubmatch(address)
	if match == nil {
		return nil, false
	}
	u := &url.URL{Scheme: "ssh", Host: match[2], RawQuery: query}
	u.Path, u.Fragment, _ = strings.Cut(match[3], "#")
	if match[1] != "" {
		u.User = url.User(match[1])
	}
	return u, true
}

// ParseAddress reads the address of a remote repository and nothing else, without looking at the disk.
func ParseAddress(address string) (*url.URL, error) {
	u, ok := ParseSCP(address)
	if schemePattern.MatchString(address) {
		var err error
		if u, err = url.Parse(address); err != nil {
			return nil, network.ErrMalformedURL
		}
		ok = u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http" || u.Scheme == "ssh")
	}
	switch {
	case !ok:
		return nil, network.Refusal("the repository is not on a git server; write https://host/path, ssh://user@host/path or user@host:path")
	case strings.Contains(u.Path, "@"): // a password with a slash in it
		return nil, network.ErrMalformedURL
	case strings.Trim(u.Path, "/") == "" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the repository's address needs a path and nothing after it; give the branch and the folder apart from it")
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}, nil
}
