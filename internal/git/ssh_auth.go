package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v6/plumbing/transport/ssh/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const (
	envSSHKeyFile       = "STACKYARD_SSH_KEY_FILE"
	envSSHPassphrase    = "STACKYARD_SSH_PASSPHRASE"
	envSSHKnownHosts    = "STACKYARD_SSH_KNOWN_HOSTS"
	envPulumiPassphrase = "PULUMI_GITSSH_PASSPHRASE"
)

// hostKeyError means that a server's key is unknown or has changed.
type hostKeyError string

func (e hostKeyError) Error() string { return string(e) }

// trustKnownHosts makes config accept only a server whose key is on record.
func trustKnownHosts(config *ssh.ClientConfig, settings sshSettings, hostPort string) error {
	files := filepath.SplitList(os.Getenv(envSSHKnownHosts))
	if len(files) == 0 {
		for file := range strings.FieldsSeq(cmp.Or(settings.get("UserKnownHostsFile"), "~/.ssh/known_hosts")) {
			files = append(files, settings.expand(file))
		}
		files = append(files, "/etc/ssh/ssh_known_hosts")
	}
	existing := slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})
	known, err := knownhosts.NewDB(existing...)
	if err != nil {
		return fmt.Errorf("the known SSH hosts cannot be read (%w); correct the file, or name another in %s", err, envSSHKnownHosts)
	}
	// Without this a server may present a kind of key other than the one on record.
	config.HostKeyAlgorithms = known.HostKeyAlgorithms(hostPort)
	config.HostKeyCallback = func(hostname string, remote net.Addr, key ssh.PublicKey) error {
		host, port, _ := net.SplitHostPort(hostPort)
		switch err := known.HostKeyCallback()(hostname, remote, key); {
		case err == nil:
			return nil
		case knownhosts.IsHostUnknown(err):
			return hostKeyError(fmt.Sprintf("the SSH host %s is unknown; if its key is %s, run `ssh-keyscan -p %s %s >> %s`",
				host, ssh.FingerprintSHA256(key), port, host, files[0]))
		}
		return hostKeyError(fmt.Sprintf("the SSH host %s presented the key %s, which is not the one trusted in %s; "+
			"ask its administrator before you change that file", host, ssh.FingerprintSHA256(key), strings.Join(existing, " or ")))
	}
	return nil
}

// sshKeys are the keys to offer a server.
type sshKeys struct {
	signers []ssh.Signer
	skipped error // why a key file that exists could not be used
	close   func()
}

// loadSSHKeys gives the key that the environment names, or else those that ssh would try.
func loadSSHKeys(ctx context.Context, settings sshSettings) (sshKeys, error) {
	if file := os.Getenv(envSSHKeyFile); file != "" {
		signer, err := readSSHKey(file)
		if err != nil {
			return sshKeys{}, fmt.Errorf("%s: %w", envSSHKeyFile, err)
		}
		return sshKeys{signers: []ssh.Signer{signer}, close: func() {}}, nil
	}
	var keys sshKeys
	var held []ssh.Signer
	held, keys.close = agentKeys(ctx, settings)
	for _, file := range settings.files("IdentityFile", "~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa") {
		if index := indexOfKey(held, file); index >= 0 {
			keys.signers = append(keys.signers, held[index])
			held = slices.Delete(held, index, index+1)
		} else if signer, err := readSSHKey(file); err == nil {
			keys.signers = append(keys.signers, signer)
		} else if !errors.Is(err, os.ErrNotExist) {
			keys.skipped = err
		}
	}
	switch {
	case strings.EqualFold(settings.get("IdentitiesOnly"), "yes"):
	case settings.get("IdentityFile") != "": // a forge takes the first key it knows for the account
		keys.signers = append(keys.signers, held...)
	default:
		keys.signers = append(held, keys.signers...)
	}
	return keys, nil
}

// agentKeys gives the agent's keys, which can sign until release is called.
func agentKeys(ctx context.Context, settings sshSettings) (keys []ssh.Signer, release func()) {
	socket := settings.expand(os.ExpandEnv(settings.get("IdentityAgent")))
	if socket == "" || socket == "SSH_AUTH_SOCK" {
		socket = os.Getenv("SSH_AUTH_SOCK")
	}
	if socket == "" || socket == "none" {
		return nil, func() {}
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, func() {} // a stale socket is common, and key files may still do
	}
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
	keys, _ = agent.NewClient(conn).Signers()
	return keys, func() {
		unwatch()
		_ = conn.Close()
	}
}

// indexOfKey finds the signer whose public key is in file.pub, or gives -1.
func indexOfKey(signers []ssh.Signer, file string) int {
	text, _ := os.ReadFile(strings.TrimSuffix(file, ".pub") + ".pub") // a missing file fails to parse
	public, _, _, _, err := ssh.ParseAuthorizedKey(text)
	if err != nil {
		return -1
	}
	return slices.IndexFunc(signers, func(s ssh.Signer) bool { return bytes.Equal(s.PublicKey().Marshal(), public.Marshal()) })
}

func readSSHKey(file string) (ssh.Signer, error) {
	if strings.Contains(file, "PRIVATE KEY") { // keep it out of the message below
		return nil, errors.New("it holds a key; give the path of a key file")
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("the key cannot be read (%w); check the path", err)
	}
	signer, err := ssh.ParsePrivateKey(content)
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		passphrase := cmp.Or(os.Getenv(envSSHPassphrase), os.Getenv(envPulumiPassphrase))
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(content, []byte(passphrase)); err != nil {
			return nil, fmt.Errorf("the key %s is locked; set %s to its passphrase, or use an SSH agent", file, envSSHPassphrase)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a usable private key (%w); name another", file, err)
	}
	return signer, nil
}

func (k sshKeys) errRefused(user string) error {
	switch {
	case k.skipped != nil:
		return fmt.Errorf("the server accepted no SSH key for %q, and %w", user, k.skipped)
	case len(k.signers) == 0:
		return fmt.Errorf("there is no SSH key to sign in with; add one to your SSH agent, or set %s", envSSHKeyFile)
	}
	return fmt.Errorf("the server accepted no SSH key for %q; register yours with it, or name another in %s", user, envSSHKeyFile)
}
