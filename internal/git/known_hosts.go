package git

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// hostKeys are what a known_hosts text says about one host. The library reads only files, and a
// server may have nowhere to write one.
type hostKeys struct{ trusted, authorities, revoked []ssh.PublicKey }

func findHostKeys(text []byte, hostPort string) (found hostKeys) {
	host := strings.ToLower(knownhosts.Normalize(hostPort))
	for line := range bytes.Lines(text) {
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts(line)
		switch {
		case err != nil: // a comment, or a line that ssh would skip too
		case marker == "revoked":
			found.revoked = append(found.revoked, key)
		case !matchesHost(patterns, host):
		case marker == "cert-authority":
			found.authorities = append(found.authorities, key)
		case marker == "":
			found.trusted = append(found.trusted, key)
		}
	}
	return found
}

func (k hostKeys) empty() bool { return len(k.trusted)+len(k.authorities) == 0 }

// matchesHost reads the plain, wildcard, negated and hashed patterns of one line.
func matchesHost(patterns []string, host string) (matched bool) {
	for _, pattern := range patterns {
		if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
			encodedSalt, want, _ := strings.Cut(hashed, "|")
			salt, _ := base64.StdEncoding.DecodeString(encodedSalt)
			sum := hmac.New(sha1.New, salt)
			_, _ = sum.Write([]byte(host))
			matched = matched || base64.StdEncoding.EncodeToString(sum.Sum(nil)) == want
			continue
		}
		pattern, negated := strings.CutPrefix(strings.ToLower(pattern), "!")
		if ok, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), host); ok && negated {
			return false
		} else if ok {
			matched = true
		}
	}
	return matched
}

// trustHostsIn makes config accept only a key that text has for the host.
func trustHostsIn(config *ssh.ClientConfig, text []byte, hostPort string) error {
	known := findHostKeys(text, hostPort)
	host, port, _ := net.SplitHostPort(hostPort)
	if known.empty() {
		return hostKeyError(fmt.Sprintf("the SSH host %s is not in known_hosts; add what `ssh-keyscan -p %s %[1]s` prints", host, port))
	}
	config.HostKeyAlgorithms = known.algorithms()
	checker := &ssh.CertChecker{
		IsHostAuthority: func(key ssh.PublicKey, _ string) bool {
			return hasKey(known.authorities, key) && !hasKey(known.revoked, key)
		},
		IsRevoked: func(certificate *ssh.Certificate) bool { return hasKey(known.revoked, certificate.Key) },
		HostKeyFallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if !hasKey(known.trusted, key) || hasKey(known.revoked, key) {
				return errors.New("the key is not on record")
			}
			return nil
		},
	}
	config.HostKeyCallback = func(address string, remote net.Addr, key ssh.PublicKey) error {
		if checker.CheckHostKey(address, remote, key) == nil {
			return nil
		}
		return hostKeyError(fmt.Sprintf("the SSH host %s presented the key %s, which known_hosts does not trust; "+
			"ask its administrator before you change that", host, ssh.FingerprintSHA256(key)))
	}
	return nil
}

// algorithms keeps a server from presenting a kind of key other than those on record.
func (k hostKeys) algorithms() (names []string) {
	if len(k.authorities) > 0 {
		names = slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(name string) bool { return !strings.Contains(name, "-cert-") })
	}
	for _, key := range k.trusted {
		if key.Type() == ssh.KeyAlgoRSA {
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		names = append(names, key.Type())
	}
	return names
}

func hasKey(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(other ssh.PublicKey) bool { return bytes.Equal(other.Marshal(), key.Marshal()) })
}

// machineKnownHosts joins this machine's known_hosts files, or gives nil if none of them lists the host.
func machineKnownHosts(hostPort string) []byte {
	files := filepath.SplitList(cmp.Or(os.Getenv(envSSHKnownHosts), os.Getenv("SSH_KNOWN_HOSTS")))
	if len(files) == 0 {
		files = []string{"/etc/ssh/ssh_known_hosts"}
		if home, err := os.UserHomeDir(); err == nil {
			files = append(files, filepath.Join(home, ".ssh", "known_hosts"))
		}
	}
	var text []byte
	for _, file := range files {
		content, _ := os.ReadFile(file) // most of them do not exist
		text = append(append(text, content...), '\n')
	}
	if findHostKeys(text, hostPort).empty() {
		return nil
	}
	return text
}
