package git

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/stackyard-dev/stackyard/internal/network"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

var onLoopback = network.Guard{AllowedHosts: []string{"127.0.0.1"}}

func mustRead(t *testing.T, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	return content
}

func TestResolveGitMatchesAnyRef(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	tagged := repo.Commit(project)
	repo.Tag("v1")
	repo.Tag("both")
	repo.Git("update-ref", "refs/pull/7/head", tagged)
	tip := repo.Commit(files{"more": ""})
	repo.Git("branch", "both")
	repo.Git("branch", "feature/x")
	for _, repo.OldProtocol = range []bool{false, true} {
		overHTTP, overSSH := repo.ServeOverHTTP(""), repo.ServeOverSSH()
		creds := Credentials{SSHKey: mustRead(t, overSSH.KeyFile), KnownHosts: mustRead(t, overSSH.KnownHostsFile)}
		for _, address := range []string{overHTTP.URL, overSSH.URL} {
			for ref, want := range map[string]string{
				"": tip, "main": tip, "refs/heads/main": tip, "feature/x": tip, "both": tip,
				"v1": tagged, "refs/tags/both": tagged, "pull/7/head": tagged, strings.ToUpper(tagged): tagged,
			} {
				commit, err := Resolve(t.Context(), address, ref, creds, onLoopback)
				require.NoError(t, err, ref)
				assert.Equal(t, want, commit, ref)
			}
			_, err := Resolve(t.Context(), address, "master", creds, onLoopback)
			assert.ErrorContains(t, err, `no branch, tag or commit "master"; the repository has main`)
			_, err = Resolve(t.Context(), address, tip[:8], creds, onLoopback)
			assert.ErrorContains(t, err, "all its 40 digits")
			_, err = Resolve(t.Context(), address, "main", creds, network.Guard{})
			assert.ErrorIs(t, err, network.ErrRefused)
		}
	}
}

func TestResolveGitUsesOnlyWhatItIsGiven(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	want := repo.Commit(project)
	overHTTP, overSSH := repo.ServeOverHTTP("s3cret"), repo.ServeOverSSH()
	sourcetest.Setenv(t, append(overHTTP.Env, overSSH.Env...))
	t.Setenv("HOME", sourcetest.WriteFiles(t, t.TempDir(), files{
		".gitconfig":      "[credential]\nhelper = \"!echo username=u; echo password=s3cret; true\"\n",
		".ssh/id_ed25519": string(mustRead(t, overSSH.KeyFile)),
	}))
	block, err := ssh.MarshalPrivateKeyWithPassphrase(overSSH.Key, "", []byte("open"))
	require.NoError(t, err)
	locked := pem.EncodeToMemory(block)

	for _, test := range []struct {
		address string
		creds   Credentials
		refusal string
	}{
		{overHTTP.URL, Credentials{Password: "s3cret"}, ""},
		{strings.Replace(overHTTP.URL, "//", "//u:s3cret@", 1), Credentials{}, ""},
		{overSSH.URL, Credentials{SSHKey: locked, SSHPassphrase: "open"}, ""},
		{overHTTP.URL, Credentials{}, "then set gitAuth"},
		{overHTTP.URL, Credentials{Username: "u", Password: "s3cret!"}, "refused the credentials from gitAuth"},
		{overSSH.URL, Credentials{Password: "s3cret"}, "needs a key"},
		{overSSH.URL, Credentials{SSHKey: locked}, "is locked"},
		{overSSH.URL, Credentials{SSHKey: []byte("s3cret")}, "not a private key"},
		{overSSH.URL, Credentials{SSHKey: mustRead(t, repo.ServeOverSSH().KeyFile)}, "refused the SSH key"},
	} {
		test.creds.KnownHosts = mustRead(t, overSSH.KnownHostsFile)
		commit, err := Resolve(t.Context(), test.address, "main", test.creds, onLoopback)
		if test.refusal == "" {
			require.NoError(t, err)
			assert.Equal(t, want, commit)
			continue
		}
		require.ErrorContains(t, err, test.refusal)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestGivenKnownHosts(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	repo.Commit(project)
	server := repo.ServeOverSSH()
	host, key, _ := strings.Cut(string(mustRead(t, server.KnownHostsFile)), " ")
	_, otherKey, _ := strings.Cut(string(mustRead(t, repo.ServeOverSSH().KnownHostsFile)), " ")
	creds := Credentials{SSHKey: mustRead(t, server.KeyFile)}

	for text, refusal := range map[string]string{
		"# a comment\n" + host + " " + key:        "",
		knownhosts.HashHostname(host) + " " + key: "",
		"other,[127.0.0.?]:* " + key:              "",
		"*,!" + host + " " + key:                  "is not in known_hosts",
		"":                                        "is not in known_hosts",
		"127.0.0.1 " + key:                        "is not in known_hosts",
		host + " " + otherKey:                     "does not trust",
		host + " " + key + "@revoked * " + key:    "does not trust",
	} {
		checked := creds
		checked.KnownHosts = []byte(text)
		if _, err := Resolve(t.Context(), server.URL, "main", checked, onLoopback); refusal == "" {
			assert.NoError(t, err, text)
		} else {
			assert.ErrorContains(t, err, refusal, text)
		}
	}
}

func TestOnlyTheFirstKeyOfAHostIsRecorded(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	first, second := repo.ServeOverSSH(), repo.ServeOverSSH()

	known, err := TrustOnFirstUse(t.Context(), first.URL, "", onLoopback)
	require.NoError(t, err)
	assert.Equal(t, string(mustRead(t, first.KnownHostsFile)), known)

	first.Close()
	for address, want := range map[string]string{
		first.URL: known, "https://127.0.0.1:1/a.git": known, second.URL: known + string(mustRead(t, second.KnownHostsFile)),
	} {
		got, err := TrustOnFirstUse(t.Context(), address, known, onLoopback)
		require.NoError(t, err)
		assert.Equal(t, want, got, address)
	}
	_, err = TrustOnFirstUse(t.Context(), second.URL, "", network.Guard{})
	assert.ErrorIs(t, err, network.ErrRefused)
}

func TestGitHubAppToken(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	routes := http.NewServeMux()
	routes.HandleFunc("POST /api/v3/app/installations/42/access_tokens", func(w http.ResponseWriter, request *http.Request) {
		_, err := jwt.Parse(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "),
			func(*jwt.Token) (any, error) { return &key.PublicKey, nil },
			jwt.WithIssuer("7"), jwt.WithIssuedAt(), jwt.WithExpirationRequired(), jwt.WithValidMethods([]string{"RS256"}))
		if err != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, `{"token": "t0ken", "expires_at": "2030-01-02T03:04:05Z"}`)
	})
	server := httptest.NewServer(routes)
	defer server.Close()
	repository := server.URL + "/acme/infra"
	encoded := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})

	creds, err := AppToken(t.Context(), repository, App{"7\n", "42\n", encoded}, onLoopback)
	require.NoError(t, err)
	assert.Equal(t, Credentials{Username: "x-access-token", Password: "t0ken"}, creds)

	for want, app := range map[string]App{
		"a current key of the app": {"8", "42", encoded},
		"still installed":          {"7", "43", encoded},
		"numeric installationID":   {"7", "../42", encoded},
		"not an RSA key":           {"7", "42", []byte("text")},
	} {
		_, err := AppToken(t.Context(), repository, app, onLoopback)
		assert.ErrorContains(t, err, want)
	}
	_, err = AppToken(t.Context(), repository, App{"7", "42", encoded}, network.Guard{})
	assert.ErrorIs(t, err, network.ErrRefused)
}

func TestGitHubAPIAddresses(t *testing.T) {
	for host, want := range map[string]string{
		"github.com": "https://api.github.com", "acme.ghe.com": "https://api.acme.ghe.com", "git.example:8443": "https://git.example:8443/api/v3",
	} {
		assert.Equal(t, want, gitHubAPI(&url.URL{Scheme: "https", Host: host}).String())
	}
}
