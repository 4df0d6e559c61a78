package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-git/go-git/v6/plumbing/transport"
	"golang.org/x/crypto/ssh"

	"github.com/stackyard-dev/stackyard/internal/network"
)

const (
	// stderrWait bounds the wait for a failed server to finish writing its error.
	stderrWait     = 2 * time.Second
	maxStderrBytes = 300
)

// dialSSH opens a session. The library's SSH transport is not used because its handshake cannot be
// cancelled and it loses what the server says about a missing repository.
func (s gitService) dialSSH(ctx context.Context, address *url.URL) (transport.Session, error) {
	settings, err := readSSHSettings(address.Hostname())
	if err != nil {
		return nil, err
	}
	hostPort := net.JoinHostPort(settings.hostName(), cmp.Or(address.Port(), settings.get("Port"), "22"))
	config := &ssh.ClientConfig{User: cmp.Or(address.User.Username(), settings.get("User"), "git")}
	if err := trustKnownHosts(config, settings, hostPort); err != nil {
		return nil, err
	}
	keys, err := loadSSHKeys(ctx, settings)
	if err != nil {
		return nil, err
	}
	defer keys.close()
	config.Auth = []ssh.AuthMethod{ssh.PublicKeys(keys.signers...)}
	if password, ok := address.User.Password(); ok {
		config.Auth = append(config.Auth, ssh.Password(password))
	}

	socket, err := network.Open{}.Dial(ctx, "tcp", hostPort)
	if err != nil {
		if settings.get("ProxyJump") != "" || settings.get("ProxyCommand") != "" {
			return nil, fmt.Errorf("%w, and ProxyJump and ProxyCommand are not supported; use an https:// address or a checkout", err)
		}
		return nil, network.ErrTransfer(err)
	}
	return s.openSSH(ctx, socket, hostPort, config, address.Path, keys.errRefused(config.User))
}

// openSSH starts a session on socket. It returns the error refused if the server accepts no credential.
func (s gitService) openSSH(ctx context.Context, socket net.Conn, hostPort string, config *ssh.ClientConfig, repository string, refused error) (transport.Session, error) {
	conn := &sshConn{service: s, socket: socket, unwatch: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	session, err := conn.open(hostPort, config, repository)
	if err == nil {
		return session, nil
	}
	_ = conn.Close()
	var untrusted hostKeyError
	switch {
	case errors.As(err, &untrusted):
		return nil, untrusted
	case strings.Contains(err.Error(), "unable to authenticate"): // the library has no type for it
		return nil, refused
	}
	return nil, err
}

// sshConn is a service running on a server.
type sshConn struct {
	service gitService
	socket  net.Conn
	unwatch func() bool
	stdout  io.Reader
	stdin   io.WriteCloser
}

func (c *sshConn) Reader() io.Reader      { return c.stdout }
func (c *sshConn) Writer() io.WriteCloser { return c.stdin }

func (c *sshConn) Close() error {
	c.unwatch()
	return c.socket.Close()
}

func (c *sshConn) open(hostPort string, config *ssh.ClientConfig, repository string) (transport.Session, error) {
	connection, channels, requests, err := ssh.NewClientConn(c.socket, hostPort, config)
	if err != nil {
		return nil, network.ErrTransfer(err)
	}
	stderr, err := c.start(ssh.NewClient(connection, channels, requests), repository)
	if err != nil {
		return nil, network.ErrTransfer(err)
	}
	serverMessage := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(stderr, maxStderrBytes))
		serverMessage <- strings.Join(strings.Fields(string(text)), " ")
		_, _ = io.Copy(io.Discard, stderr) // unread output would stall the channel
	}()

	// The library closes a connection that fails, which would cut the server's error message short.
	session, err := c.service.openStream(unclosedConn{c})
	if err == nil {
		return closingSession{Session: session, conn: c}, nil
	}
	select {
	case text := <-serverMessage:
		if text != "" {
			return nil, fmt.Errorf("the server answered %q; %s", text, adviceRepositoryPath)
		}
	case <-time.After(stderrWait):
	}
	return nil, errGitTransfer(err)
}

func (c *sshConn) start(client *ssh.Client, repository string) (stderr io.Reader, err error) {
	session, err := client.NewSession()
	if err != nil {
		return nil, err
	}
	// A server that refuses this speaks the older protocol, which works too.
	_ = session.Setenv("GIT_PROTOCOL", transport.GitProtocolEnv(c.service.protocol()))
	var stdinErr, stdoutErr error
	c.stdin, stdinErr = session.StdinPipe()
	c.stdout, stdoutErr = session.StdoutPipe()
	stderr, err = session.StderrPipe()
	if err := errors.Join(stdinErr, stdoutErr, err); err != nil {
		return nil, err
	}
	return stderr, session.Start(string(c.service) + " " + quoteRepository(repository))
}

// quoteRepository spells a path for the server's shell, as git does.
func quoteRepository(repository string) string {
	if strings.HasPrefix(repository, "/~") {
		repository = repository[1:]
	} else if strings.HasPrefix(repository, "-") { // never an option
		repository = "./" + repository
	}
	return "'" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(repository) + "'"
}

type unclosedConn struct{ *sshConn }

func (unclosedConn) Close() error { return nil }

type closingSession struct {
	transport.Session
	conn *sshConn
}

func (s closingSession) Close() error { return s.conn.Close() }
