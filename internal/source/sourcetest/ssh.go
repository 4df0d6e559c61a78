package sourcetest

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gliderlabs/ssh"
	"github.com/stretchr/testify/require"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSHServer serves one repository over SSH, to the user git with one key.
type SSHServer struct {
	// URL is ssh://git@<Host>/acme/infra.git.
	URL string
	// Host is the server's address and port.
	Host string
	// Env is all that a client needs: it names KeyFile and KnownHostsFile.
	Env []string
	// Key is the client's private key, which KeyFile holds without a passphrase.
	Key     ed25519.PrivateKey
	KeyFile string
	// KnownHostsFile holds the server's key.
	KnownHostsFile string
	// ChangeKey makes the server present another key from now on. It gives that as a line of known_hosts.
	ChangeKey func() string
	// Close stops the server before the test ends.
	Close func()
}

// ServeOverSSH serves the repository on loopback.
func (r *Repo) ServeOverSSH() SSHServer {
	r.t.Helper()
	_, hostSigner := newKey(r.t)
	clientKey, clientSigner := newKey(r.t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	oldProtocol := r.OldProtocol
	server := &ssh.Server{
		HostSigners: []ssh.Signer{hostSigner},
		PublicKeyHandler: func(ctx ssh.Context, key ssh.PublicKey) bool {
			return ctx.User() == "git" && ssh.KeysEqual(key, clientSigner.PublicKey())
		},
		Handler: func(session ssh.Session) {
			status := 0
			if err := r.transfer(session, oldProtocol); err != nil {
				_, _ = fmt.Fprintln(session.Stderr(), err)
				status = 1
			}
			_ = session.Exit(status)
		},
	}
	go func() { _ = server.Serve(listener) }()

	dir, host := r.t.TempDir(), listener.Addr().String()
	served := SSHServer{
		URL: "ssh://git@" + host + "/" + RepoPath + ".git", Host: host,
		Key: clientKey, KeyFile: filepath.Join(dir, "key"), KnownHostsFile: filepath.Join(dir, "known_hosts"),
		ChangeKey: func() string {
			_, signer := newKey(r.t)
			server.AddHostKey(signer)
			return knownhosts.Line([]string{host}, signer.PublicKey())
		},
		Close: func() {
			_ = listener.Close() // the server knows of it only once Serve has begun
			_ = server.Close()
		},
	}
	r.t.Cleanup(served.Close)
	served.Env = []string{"STACKYARD_SSH_KEY_FILE=" + served.KeyFile, "STACKYARD_SSH_KNOWN_HOSTS=" + served.KnownHostsFile}
	block, err := gossh.MarshalPrivateKey(clientKey, "")
	require.NoError(r.t, err)
	require.NoError(r.t, os.WriteFile(served.KeyFile, pem.EncodeToMemory(block), 0o600))
	line := knownhosts.Line([]string{host}, hostSigner.PublicKey())
	require.NoError(r.t, os.WriteFile(served.KnownHostsFile, []byte(line+"\n"), 0o600))
	return served
}

// transfer runs the only commands that the server has.
func (r *Repo) transfer(session ssh.Session, oldProtocol bool) error {
	args := session.Command()
	if len(args) != 2 || !slices.Contains([]string{"git-upload-pack", "git-receive-pack"}, args[0]) || strings.TrimSuffix(strings.TrimPrefix(args[1], "/"), ".git") != RepoPath {
		return fmt.Errorf("no such repository: %s", session.RawCommand())
	}
	command := exec.CommandContext(session.Context(), "git", strings.TrimPrefix(args[0], "git-"), r.Dir)
	command.Env, command.Stdout, command.Stderr = gitEnv(), session, session.Stderr()
	if version2 := "GIT_PROTOCOL=version=2"; !oldProtocol && slices.Contains(session.Environ(), version2) {
		command.Env = append(command.Env, version2)
	}
	// With a pipe of our own, Run does not wait for the client to close its side.
	stdin, err := command.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stdin, session)
		_ = stdin.Close()
	}()
	return command.Run()
}

func newKey(t testing.TB) (ed25519.PrivateKey, gossh.Signer) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := gossh.NewSignerFromKey(key)
	require.NoError(t, err)
	return key, signer
}
