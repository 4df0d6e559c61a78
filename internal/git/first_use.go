package git

import (
	"context"
	"errors"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/stackyard-dev/stackyard/internal/network"
)

// TrustOnFirstUse adds to a known_hosts text the key that a repository's SSH host presents, unless the text lists that host.
// It offers the host no credential. An address that is not for SSH leaves the text as it is.
func TrustOnFirstUse(ctx context.Context, address, known string, guard network.Guard) (string, error) {
	repository, err := ParseAddress(address)
	if err != nil || repository.Scheme != "ssh" || !findHostKeys([]byte(known), sshAddress(repository)).empty() {
		return known, err
	}
	if err := guard.CheckHost(repository.Hostname(), network.PortOf(repository)); err != nil {
		return known, err
	}
	ctx, cancel := context.WithTimeout(ctx, network.GuardedTimeout)
	defer cancel()
	key, err := scanHostKey(ctx, sshAddress(repository), guard)
	if err != nil {
		return known, fmt.Errorf("repository %s: %w", network.Location(repository), network.ErrTransfer(err))
	}
	return known + knownhosts.Line([]string{sshAddress(repository)}, key) + "\n", nil
}

func scanHostKey(ctx context.Context, hostPort string, guard network.Guard) (ssh.PublicKey, error) {
	socket, err := guard.Dial(ctx, "tcp", hostPort)
	if err != nil {
		return nil, err
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	seen := make(chan ssh.PublicKey, 1)
	_, _, _, err = ssh.NewClientConn(socket, hostPort, &ssh.ClientConfig{HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
		seen <- key
		return errors.New("the key is all that was wanted")
	}})
	select {
	case key := <-seen:
		return key, nil
	default:
		return nil, err
	}
}
