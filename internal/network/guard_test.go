package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Nothing in this file opens a socket: the guard's decisions are asked for directly.

func TestGuardJudgesHosts(t *testing.T) {
	listing := Guard{AllowedHosts: []string{"Git.example.com", "*.corp.example", "other.example:8443", "localhost", "[::1]", "169.254.0.1"}}
	for hostPort, allowed := range map[string][2]bool{ // with no list, and with that one
		"git.example.com.:22":       {true, true},
		"a.b.corp.example:443":      {true, true},
		"other.example:8443":        {true, true},
		"other.example:443":         {true, false},
		"notcorp.example:443":       {true, false},
		"git.example.com.x.test:22": {true, false},
		"10.0.0.1:443":              {true, false},
		"LOCALHOST:80":              {false, true},
		"[::1]:80":                  {false, true},
		"127.0.0.2:80":              {false, false},
		"0.0.0.0:80":                {false, false},
		"169.254.0.1:80":            {false, false},
		"[::ffff:169.254.0.1]:80":   {false, false},
		"[fe80::1%eth0]:80":         {false, false},
	} {
		host, port, err := net.SplitHostPort(hostPort)
		require.NoError(t, err)
		for i, guard := range []Guard{{}, listing} {
			if err := guard.CheckHost(host, port); allowed[i] {
				assert.NoError(t, err, hostPort)
			} else {
				assert.ErrorIs(t, err, ErrRefused, hostPort)
			}
		}
	}
}

func TestGuardJudgesWhatANameResolvesTo(t *testing.T) {
	beforeConnecting := Guard{AllowedHosts: []string{"git.example.com", "127.0.0.1"}}.dialer("git.example.com", "443").Control
	assert.NoError(t, beforeConnecting("tcp4", "192.0.2.1:443", nil))
	for _, resolved := range []string{"127.0.0.1:443", "[::]:443", "169.254.0.1:443", "[fe80::1]:443", "224.0.0.1:443"} {
		assert.ErrorIs(t, beforeConnecting("tcp", resolved, nil), ErrRefused, resolved)
	}
	for _, address := range metadataAddresses {
		assert.ErrorIs(t, Guard{}.checkAddress("git.example.com", "443", address), ErrRefused)
	}
}

// redirector stands in for the network, and answers every request with a redirect.
type redirector struct {
	to    string
	asked []string
}

func (r *redirector) RoundTrip(request *http.Request) (*http.Response, error) {
	r.asked = append(r.asked, request.URL.Host)
	return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {r.to}}, Body: http.NoBody, Request: request}, nil
}

func TestGuardJudgesRedirectsAndProxiedNames(t *testing.T) {
	for target, proxy := range map[string]*url.URL{"169.254.0.1": nil, "localhost": nil, "inside.example": {Host: "proxy.example"}} {
		server := &redirector{to: "https://" + target + "/infra.git/info/refs?service=git-upload-pack"}
		guarded := guardedTransport{
			direct: server, proxied: server,
			proxy: func(*http.Request) (*url.URL, error) { return proxy, nil },
			lookUp: func(_ context.Context, _, host string) ([]netip.Addr, error) {
				if host == "inside.example" {
					return []netip.Addr{netip.MustParseAddr("169.254.0.1")}, nil
				}
				return nil, errors.New("only the proxy knows")
			},
		}
		response, err := (&http.Client{Transport: guarded}).Get("https://git.example.com/infra.git/info/refs?service=git-upload-pack")
		if err == nil {
			_ = response.Body.Close()
		}
		assert.ErrorIs(t, ErrTransfer(err), ErrRefused, target)
		assert.Equal(t, []string{"git.example.com"}, server.asked)
	}
}

func TestGuardBoundsAnAnswer(t *testing.T) {
	client, server := net.Pipe()
	go func() {
		_, _ = io.WriteString(server, strings.Repeat("x", maxGuardedMiB<<20+1))
		_ = server.Close()
	}()
	conn, err := capConn(client, nil)
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, conn)
	assert.ErrorContains(t, err, "larger than 16 MiB")
}
