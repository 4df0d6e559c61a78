package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v6/plumbing/transport"
	"golang.org/x/crypto/ssh"
)

// Credentials are all that a git server is offered on a tenant's behalf.
type Credentials struct {
	// Username and Password are for HTTP. A token is a Password, and Username defaults to "git".
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// SSHKey is a private key in PEM or OpenSSH form.
	SSHKey        []byte `json:"sshKey,omitempty"`
	SSHPassphrase string `json:"sshPassphrase,omitempty"`
	// KnownHosts is the text of a known_hosts file. If it is empty, the server's key is not checked.
	KnownHosts []byte `json:"knownHosts,omitempty"`
}

// ResolveGit gives the commit that ref names in a remote repository. The ref is a full commit, which
// needs no network, or the short or full name of any ref; a branch wins over a tag, and "" means HEAD.
//
// It reads no file, agent, helper or token of this process. A refusal by guard is [ErrRefused].
func ResolveGit(ctx context.Context, address, ref string, creds Credentials, guard Guard) (commit string, err error) {
	repository, err := parseRepository(address)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, guardedTimeout)
	defer cancel()
	if commit, err = resolveGuarded(ctx, repository.remote, cmp.Or(ref, "HEAD"), creds, guard); err == nil {
		return commit, nil
	}
	if ctx.Err() != nil {
		err = errTransfer(ctx.Err())
	}
	return "", fmt.Errorf("repository %s: %w", repository.location(), err)
}

func resolveGuarded(ctx context.Context, address *url.URL, name string, creds Credentials, guard Guard) (string, error) {
	if err := guard.checkHost(address.Hostname(), portOf(address)); err != nil {
		return "", err
	}
	if commitPattern.MatchString(name) {
		return strings.ToLower(name), nil
	}
	session, err := givenAccess{creds: creds, network: guard}.dial(ctx, address)
	if err != nil {
		return "", err
	}
	defer func() { _ = session.Close() }()
	candidates := []string{name, branchPrefix + name, tagPrefix + name, "refs/" + name, "refs/remotes/" + name}
	// Asking for these alone keeps the answer short, however many refs there are.
	prefixes := candidates
	if name == "HEAD" {
		prefixes = []string{name, branchPrefix}
	}
	refs, err := listRefs(ctx, session, prefixes)
	if err != nil && !errors.Is(err, errEmptyRepository) {
		return "", err
	}
	for _, candidate := range candidates {
		if found, ok := refs[candidate]; ok {
			return found.commit, nil
		}
	}
	if all, err := listRefs(ctx, session, []string{branchPrefix, tagPrefix}); err == nil {
		refs = all
	}
	if abbreviatedPattern.MatchString(name) {
		return "", fmt.Errorf("there is no branch or tag %q; a commit needs all its 40 digits", name)
	}
	return "", refs.errUnknown(name, "")
}

// parseRepository reads the address of a remote repository and nothing else, without looking at the disk.
func parseRepository(address string) (Ref, error) {
	u, ok := parseSCP(address)
	if schemePattern.MatchString(address) {
		var err error
		if u, err = url.Parse(address); err != nil {
			return Ref{}, errMalformedURL
		}
		ok = u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http" || u.Scheme == "ssh")
	}
	switch {
	case !ok:
		return Ref{}, guardError("the repository is not on a git server; write https://host/path, ssh://user@host/path or user@host:path")
	case strings.Contains(u.Path, "@"): // a password with a slash in it
		return Ref{}, errMalformedURL
	case strings.Trim(u.Path, "/") == "" || u.RawQuery != "" || u.Fragment != "":
		return Ref{}, errors.New("the repository's address needs a path and nothing after it; give the branch and the folder apart from it")
	}
	return Ref{Kind: Git, remote: &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}}, nil
}

// givenAccess signs in with what it was given, never with what this process has.
type givenAccess struct {
	creds   Credentials
	network network
}

func (a givenAccess) dial(ctx context.Context, address *url.URL) (transport.Session, error) {
	if address.Scheme == "ssh" {
		return a.dialSSH(ctx, address)
	}
	with := anonymous
	if a.creds.Username != "" || a.creds.Password != "" {
		with = credential{cmp.Or(a.creds.Username, "git"), a.creds.Password, "gitAuth"}
	} else if address.User != nil {
		password, _ := address.User.Password()
		with = credential{address.User.Username(), password, "the URL"}
	}
	session, err := fetching.handshakeHTTP(ctx, a.network.transport(), address, with)
	switch {
	case !isRefusal(err):
		return session, errGitTransfer(err)
	case with != anonymous || errors.Is(err, transport.ErrRepositoryNotFound):
		return nil, errRefused(err, address, with.origin)
	case len(a.creds.SSHKey) > 0:
		return nil, errors.New("the repository needs credentials, and an SSH key is no use over HTTP; use its SSH address, or a token")
	}
	return nil, errors.New("the repository needs credentials or does not exist; check the address, then set gitAuth")
}

func sshAddress(address *url.URL) string {
	return net.JoinHostPort(address.Hostname(), portOf(address))
}

func (a givenAccess) dialSSH(ctx context.Context, address *url.URL) (transport.Session, error) {
	signer, err := a.creds.signer()
	if err != nil {
		return nil, err
	}
	hostPort := sshAddress(address)
	// Only a key is offered: an impostor learns nothing from its signature, as it would from a password.
	config := &ssh.ClientConfig{User: cmp.Or(address.User.Username(), "git"), Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}
	if err := trustGivenHosts(config, a.creds.KnownHosts, hostPort); err != nil {
		return nil, err
	}
	socket, err := a.network.dial(ctx, "tcp", hostPort)
	if err != nil {
		return nil, errTransfer(err)
	}
	refused := fmt.Errorf("the server refused the SSH key in gitAuth for %q; register its public key with the repository", config.User)
	return fetching.openSSH(ctx, socket, hostPort, config, address.Path, refused)
}

func (c Credentials) signer() (ssh.Signer, error) {
	if len(c.SSHKey) == 0 {
		return nil, errors.New("an SSH address needs a key; set gitAuth.sshAuth, or use an https:// address")
	}
	signer, err := ssh.ParsePrivateKey(c.SSHKey)
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(c.SSHKey, []byte(c.SSHPassphrase)); err != nil {
			return nil, errors.New("the SSH key in gitAuth is locked; give its passphrase as the password")
		}
	}
	if err != nil {
		return nil, errors.New("the SSH key in gitAuth is not a private key; give the whole key file, not the .pub one")
	}
	return signer, nil
}
