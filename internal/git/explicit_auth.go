package git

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

	"github.com/stackyard-dev/stackyard/internal/network"
)

// Credentials are a tenant's credentials for a git server. When they are given, no others are tried.
type Credentials struct {
	// Username and Password are for HTTP. A token is a Password, and Username defaults to "git".
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// SSHKey is a private key in PEM or OpenSSH form.
	SSHKey        []byte `json:"sshKey,omitempty"`
	SSHPassphrase string `json:"sshPassphrase,omitempty"`
	// KnownHosts is the text of a known_hosts file, which must list an SSH server.
	KnownHosts []byte `json:"knownHosts,omitempty"`
	// FirstUse means that KnownHosts is unverified: it holds the key that the server presented on first contact.
	FirstUse bool `json:"firstUse,omitempty"`
}

// Resolve gives the commit that ref names in a remote repository. The ref is a full commit, which
// needs no network, or the short or full name of any ref; a branch wins over a tag, and "" means HEAD.
//
// It reads no file, agent, helper or token of this process. A refusal by guard is [network.ErrRefused].
func Resolve(ctx context.Context, address, ref string, creds Credentials, guard network.Guard) (commit string, err error) {
	repository, err := ParseAddress(address)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, network.GuardedTimeout)
	defer cancel()
	if commit, err = resolveGuarded(ctx, repository, cmp.Or(ref, "HEAD"), creds, guard); err == nil {
		return commit, nil
	}
	if ctx.Err() != nil {
		err = network.ErrTransfer(ctx.Err())
	}
	return "", fmt.Errorf("repository %s: %w", network.Location(repository), err)
}

func resolveGuarded(ctx context.Context, address *url.URL, name string, creds Credentials, guard network.Guard) (string, error) {
	if err := guard.CheckHost(address.Hostname(), network.PortOf(address)); err != nil {
		return "", err
	}
	if commitPattern.MatchString(name) {
		return strings.ToLower(name), nil
	}
	session, err := explicitAuth{creds: creds, network: guard}.dial(ctx, address)
	if err != nil {
		return "", err
	}
	defer func() { _ = session.Close() }()
	candidates := []string{name, branchPrefix + name, TagPrefix + name, "refs/" + name, "refs/remotes/" + name}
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
			return found.Commit, nil
		}
	}
	if all, err := listRefs(ctx, session, []string{branchPrefix, TagPrefix}); err == nil {
		refs = all
	}
	if abbreviatedPattern.MatchString(name) {
		return "", fmt.Errorf("there is no branch or tag %q; a commit needs all its 40 digits", name)
	}
	return "", refs.ErrUnknown(name, "")
}

// explicitAuth signs in only with the given credentials, never with this process's own.
type explicitAuth struct {
	creds   Credentials
	network network.Network
}

func (a explicitAuth) dial(ctx context.Context, address *url.URL) (transport.Session, error) {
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
	session, err := fetching.handshakeHTTP(ctx, a.network.Transport(), address, with)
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

// WithKnownHosts returns c with this machine's known_hosts files in place of a missing or FirstUse key, if those files
// list the host.
func (c Credentials) WithKnownHosts(address *url.URL) Credentials {
	if own := machineKnownHosts(sshAddress(address)); own != nil && (c.FirstUse || len(c.KnownHosts) == 0) {
		c.KnownHosts = own
	}
	return c
}

func sshAddress(address *url.URL) string {
	return net.JoinHostPort(address.Hostname(), network.PortOf(address))
}

func (a explicitAuth) dialSSH(ctx context.Context, address *url.URL) (transport.Session, error) {
	signer, err := a.creds.signer()
	if err != nil {
		return nil, err
	}
	hostPort := sshAddress(address)
	// Offer only a key: an impostor could reuse a password, but learns nothing from a signature.
	config := &ssh.ClientConfig{User: cmp.Or(address.User.Username(), "git"), Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}
	if err := trustHostsIn(config, a.creds.KnownHosts, hostPort); err != nil {
		return nil, err
	}
	socket, err := a.network.Dial(ctx, "tcp", hostPort)
	if err != nil {
		return nil, network.ErrTransfer(err)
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
