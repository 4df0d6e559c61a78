package source

import (
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func serveAgent(t *testing.T, key any) (socket string) {
	keyring := agent.NewKeyring()
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	socket = filepath.Join(t.TempDir(), "a")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = agent.ServeAgent(keyring, conn)
			_ = conn.Close()
		}
	}()
	return socket
}

func readText(t *testing.T, file string) string {
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(content)
}

func TestSSH(t *testing.T) {
	repo := committed(t, project)
	server, stranger := repo.ServeOverSSH(), repo.ServeOverSSH()
	_, port, err := net.SplitHostPort(server.Host)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(server.Key, "", []byte("SECRET"))
	require.NoError(t, err)
	key, locked := readText(t, server.KeyFile), string(pem.EncodeToMemory(block))
	trusted := readText(t, server.KnownHostsFile)
	_, strangerKey, _ := strings.Cut(readText(t, stranger.KnownHostsFile), " ")
	withAgent := []string{"SSH_AUTH_SOCK=" + serveAgent(t, server.Key)}
	// The alias is itself a loopback address, so the test stays there even if the file is ignored.
	config := "Match exec true\n Port 1\nHost 127.0.0.2\n HostName 127.0.0.1\n Port " + port + "\n User git\n IdentityFile ~/.ssh/work\n"

	for name, tc := range map[string]struct {
		text    string
		dotSSH  files
		env     []string
		wantErr string
	}{
		"environment":         {env: server.Env},
		"default key":         {dotSSH: files{"known_hosts": trusted, "id_rsa": readText(t, stranger.KeyFile), "id_ed25519": key}},
		"agent":               {dotSSH: files{"known_hosts": trusted, "id_ed25519": locked}, env: withAgent},
		"passphrase":          {dotSSH: files{"known_hosts": trusted, "id_ed25519": locked}, env: []string{"STACKYARD_SSH_PASSPHRASE=SECRET"}},
		"Pulumi's passphrase": {dotSSH: files{"known_hosts": trusted, "id_ed25519": locked}, env: []string{"PULUMI_GITSSH_PASSPHRASE=SECRET"}},
		"config, scp-like":    {text: "127.0.0.2:acme/infra.git", dotSSH: files{"known_hosts": trusted, "config": config, "work": key}},

		"unknown host": {dotSSH: files{"id_ed25519": key}, wantErr: "ssh-keyscan -p " + port + " 127.0.0.1"},
		"changed host": {dotSSH: files{"known_hosts": "[127.0.0.1]:" + port + " " + strangerKey}, wantErr: "not the one trusted"},
		"no key":       {dotSSH: files{"known_hosts": trusted}, wantErr: "there is no SSH key"},
		"wrong key":    {dotSSH: files{"known_hosts": trusted}, env: stranger.Env[:1], wantErr: `accepted no SSH key for "git"`},
		"locked key":   {dotSSH: files{"known_hosts": trusted, "id_ed25519": locked}, wantErr: "is locked; set STACKYARD_SSH_PASSPHRASE"},
		"key as path":  {env: []string{"STACKYARD_SSH_KEY_FILE=" + key}, wantErr: "give the path"},
		"agent ruled out": {
			dotSSH: files{"known_hosts": trusted, "config": "IdentitiesOnly yes\n"}, env: withAgent, wantErr: "there is no SSH key",
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			sourcetest.WriteFiles(t, filepath.Join(home, ".ssh"), tc.dotSSH)
			t.Setenv("HOME", home)
			sourcetest.Setenv(t, tc.env)
			if tc.text == "" {
				tc.text = server.URL
			}
			if tc.wantErr != "" {
				assert.Contains(t, refusal(t, newStore(t), tc.text, ""), tc.wantErr)
			} else {
				assert.Equal(t, project, readFiles(t, mustFetch(t, newStore(t), tc.text, "").Root))
			}
		})
	}
}

func TestAWorkspacePrefersThisMachinesKnownHostsToAKeyOfFirstUse(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	commit := repo.Commit(project)
	server := repo.ServeOverSSH()
	host, _, _ := strings.Cut(readText(t, server.KnownHostsFile), " ")
	_, otherKey, _ := strings.Cut(readText(t, repo.ServeOverSSH().KnownHostsFile), " ")
	creds := git.Credentials{SSHKey: []byte(readText(t, server.KeyFile)), KnownHosts: []byte(readText(t, server.KnownHostsFile)), FirstUse: true}

	workspace := Workspace{Root: t.TempDir()}
	_, err := workspace.WriteGit(t.Context(), server.URL, commit, creds)
	require.NoError(t, err)
	assert.Equal(t, project, readFiles(t, workspace.Root))

	t.Setenv("HOME", sourcetest.WriteFiles(t, t.TempDir(), files{".ssh/known_hosts": host + " " + otherKey}))
	_, err = workspace.WriteGit(t.Context(), server.URL, commit, creds)
	assert.ErrorContains(t, err, "does not trust")
}
