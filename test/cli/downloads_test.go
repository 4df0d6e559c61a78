package cli_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// allowDownloads turns downloads on, behind a proxy that fails the test if one tries to leave loopback.
// It leads the hosts in tunnels to their servers.
func allowDownloads(t *testing.T, m *testkit.Machine, tunnels map[string]*httptest.Server) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		target := tunnels[request.Host]
		if !assert.NotNil(t, target, "%s was looked up", request.Host) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server, dialErr := net.Dial("tcp", target.Listener.Addr().String())
		client, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, errors.Join(dialErr, err)) {
			return
		}
		defer func() { _, _ = client.Close(), server.Close() }()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	t.Cleanup(proxy.Close)
	m.Env["HTTPS_PROXY"], m.Env["HTTP_PROXY"] = proxy.URL, proxy.URL
	delete(m.Env, "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION")
}

// serveAsGitTest serves a repository as Pulumi wants a plugin's: over HTTPS, and here under the name git.test.
func serveAsGitTest(t *testing.T, m *testkit.Machine, repo *sourcetest.Repo) *httptest.Server {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	subject := &x509.Certificate{DNSNames: []string{"git.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, subject, subject, public, private)
	require.NoError(t, err)
	m.Write(".", files{"git.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))})
	m.Env["SSL_CERT_FILE"] = m.Path("git.pem")
	server := httptest.NewUnstartedServer(repo.Handler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// servePlugin offers version 9.0.0 of a provider, and returns its pluginDownloadURL.
func servePlugin(t *testing.T, name string, plugin files) string {
	dir := t.TempDir()
	sourcetest.WriteArchive(t, filepath.Join(dir, fmt.Sprintf("pulumi-resource-%s-v9.0.0-%s-%s.tar.gz", name, runtime.GOOS, runtime.GOARCH)), plugin)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server.URL
}

// serveProbe takes the probe off PATH, and returns its pluginDownloadURL.
func serveProbe(t *testing.T, m *testkit.Machine) string {
	plugins := testkit.Tool(t, "plugins")
	m.Env["PATH"] = strings.TrimPrefix(m.Env["PATH"], plugins+":")
	return servePlugin(t, "probe", files{"pulumi-resource-probe": "#!/bin/sh\nexec '" + plugins + "/pulumi-resource-probe' \"$@\""})
}

// greeterOfProbes is a YAML component package that uses the probe.
const greeterOfProbes = `
runtime: yaml
name: greeter
components:
  Greeter:
    inputs: {name: {type: string}}
    resources: {thing: {type: "probe:index:Thing", properties: {value: "hello ${name}"}}}
    outputs: {text: "${thing.value}"}
`

func TestAProviderIsDownloadedWhenFirstUsed(t *testing.T) {
	m := machine(t, nil)
	allowDownloads(t, m, nil)
	address := serveProbe(t, m)
	using := func(version string) files {
		return yamlProgram(`resources: {thing: {type: probe:index:Thing, options: {version: "` + version + `", pluginDownloadURL: "` + address + `"}}}`)
	}
	m.Write("app", using("8.0.0"))
	require.Regexp(t, "installing the provider probe-8.0.0 failed .*404.*check its version", m.FailUp("app"))
	m.Write("app", using("9.0.0"))
	require.Contains(t, m.Up("app").Log, "Downloading provider: probe")
	require.NotContains(t, m.Up("app").Log, "Downloading")

	require.NoError(t, os.RemoveAll(filepath.Join(m.Env["PULUMI_HOME"], "plugins")))
	m.Do("destroy", "-s", stack, "--skip-preview")
	require.Equal(t, []string{"create thing", "delete thing"}, m.ProbeLog())
}

func TestAComponentPackageUsesTheProvidersThatAreThere(t *testing.T) {
	m := machine(t, yamlProgram("packages: {greeter: ./greeter}"+greeter))
	allowDownloads(t, m, nil)
	m.Write("app/greeter", files{"PulumiPlugin.yaml": greeterOfProbes})
	require.Equal(t, "hello world", m.Up("app").Outputs["said"])
}

func TestAComponentFromGitBringsItsOwnPackages(t *testing.T) {
	m := machine(t, nil)
	repo := committed(t, files{
		"PulumiPlugin.yaml": greeterOfProbes + "packages: {probe: {source: probe, version: 9.0.0, pluginDownloadURL: '" + serveProbe(t, m) + "'}}",
	})
	repo.Tag("v1.0.0")
	server := serveAsGitTest(t, m, repo)
	allowDownloads(t, m, map[string]*httptest.Server{"git.test:443": server})
	using := func(packages, options string) {
		require.NoError(t, os.RemoveAll(filepath.Join(m.Env["PULUMI_HOME"], "plugins")))
		m.Write("app", yamlProgram(packages+strings.Replace(greeter, "properties:", "options: {"+options+"}, properties:", 1)))
	}
	path := "/" + sourcetest.RepoPath + ".git"
	served, plain := "git://"+server.Listener.Addr().String()+path, "git://git.test"+path
	using("", "version: 1.0.0, pluginDownloadURL: '"+served+"'")
	require.Contains(t, m.FailUp("app"), "whose git address has a port")

	using("", "version: 1.0.0, pluginDownloadURL: '"+plain+"'")
	require.Equal(t, "hello world", m.Up("app").Outputs["said"])
	require.Contains(t, m.Resource(stack, "probe:index:Thing::hello-thing").Provider, "::default_9_0_0_http", "the version and address that it declares")
	using("packages: {greeter: '"+plain+"@v1.0.0'}", "")
	require.Equal(t, "hello world", m.Up("app").Outputs["said"])
}
