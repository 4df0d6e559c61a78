package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

const (
	// GuardedTimeout and maxGuardedMiB bound what a tenant's server can cost the process that asks it.
	GuardedTimeout = time.Minute
	maxGuardedMiB  = 16

	dialTimeout = 30 * time.Second
)

// metadataAddresses are where clouds hand out a machine's credentials outside the link-local ranges.
var metadataAddresses = []netip.Addr{
	netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"), netip.MustParseAddr("100.100.100.200"),
}

// ErrRefused marks a source that a [Guard] does not allow. Trying again will not help.
var ErrRefused = errors.New("the source is not allowed")

// Guard limits which hosts a tenant can make a server contact. It refuses local repositories, link-local and cloud
// metadata addresses, and loopback, whatever name or redirect leads there.
type Guard struct {
	// AllowedHosts, if there are any, are the only hosts allowed. Each is a name or address, or
	// "*.domain", with an optional port. Loopback is allowed only as a listed "localhost" or address.
	AllowedHosts []string
}

// Refusal is the error for a source that a Guard does not allow.
type Refusal string

func (e Refusal) Error() string { return string(e) }

// Is makes every refusal match ErrRefused.
func (e Refusal) Is(target error) bool { return target == ErrRefused }

// Network is a way of reaching servers.
type Network interface {
	Dial(ctx context.Context, protocol, hostPort string) (net.Conn, error)
	Transport() http.RoundTripper
}

// Open reaches any server.
type Open struct{}

// Dial implements Network.
func (Open) Dial(ctx context.Context, protocol, hostPort string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, protocol, hostPort)
}

// Transport implements Network.
func (Open) Transport() http.RoundTripper { return http.DefaultTransport }

// CheckHost checks a host name or a literal address, without resolving it.
func (g Guard) CheckHost(host, port string) error {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if address, err := netip.ParseAddr(host); err == nil {
		if err := g.checkAddress(host, port, address); err != nil {
			return err
		}
	}
	switch {
	case g.lists(host, port):
		return nil
	case host == "localhost":
		return errLoopback(host)
	case len(g.AllowedHosts) > 0:
		return Refusal(fmt.Sprintf("the host %s is not among the allowed hosts (%s); use one of them, or have it added",
			host, suggest.Among(host, g.AllowedHosts)))
	}
	return nil
}

// checkAddress checks an IP address that host resolved to.
func (g Guard) checkAddress(host, port string, address netip.Addr) error {
	switch address = address.Unmap().WithZone(""); {
	case address.IsLoopback() && IsLoopback(host) && g.lists(host, port):
		return nil
	case address.IsLoopback() || address.IsUnspecified():
		return errLoopback(host)
	case !address.IsGlobalUnicast() || slices.Contains(metadataAddresses, address):
		return Refusal(fmt.Sprintf("the host %s is at a link-local or reserved address, which is never allowed; name the git server itself", host))
	}
	return nil
}

func errLoopback(host string) error {
	return Refusal(fmt.Sprintf("the host %s is at a loopback address, which is not among the allowed hosts; name the git server itself", host))
}

func (g Guard) lists(host, port string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return slices.ContainsFunc(g.AllowedHosts, func(entry string) bool {
		entry = strings.ToLower(strings.TrimSpace(entry))
		name, onlyPort, err := net.SplitHostPort(entry)
		if err != nil {
			name, onlyPort = strings.Trim(entry, "[]"), port
		}
		return onlyPort == port && (name == host || strings.HasPrefix(name, "*.") && strings.HasSuffix(host, name[1:]))
	})
}

// dialer checks each address after it is resolved and before it is connected to, which defeats DNS rebinding.
func (g Guard) dialer(host, port string) *net.Dialer {
	return &net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		address, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return g.checkAddress(host, port, address.Addr())
	}}
}

// Dial implements Network.
func (g Guard) Dial(ctx context.Context, protocol, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	if err := g.CheckHost(host, port); err != nil {
		return nil, err
	}
	return capConn(g.dialer(host, port).DialContext(ctx, protocol, hostPort))
}

// Transport implements Network.
func (g Guard) Transport() http.RoundTripper {
	// No connection is kept, since it would outlive the check. Compression would hide a reply's size.
	return guardedTransport{
		guard:  g,
		proxy:  http.ProxyFromEnvironment,
		lookUp: net.DefaultResolver.LookupNetIP,
		direct: &http.Transport{DisableKeepAlives: true, DisableCompression: true, DialContext: g.Dial},
		proxied: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, Proxy: http.ProxyFromEnvironment,
			DialContext: func(ctx context.Context, protocol, hostPort string) (net.Conn, error) {
				return capConn(Open{}.Dial(ctx, protocol, hostPort))
			},
		},
	}
}

// guardedTransport checks every request, and so every redirect.
type guardedTransport struct {
	guard           Guard
	proxy           func(*http.Request) (*url.URL, error)
	lookUp          func(ctx context.Context, protocol, host string) ([]netip.Addr, error)
	direct, proxied http.RoundTripper
}

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	host, port := request.URL.Hostname(), PortOf(request.URL)
	if err := t.guard.CheckHost(host, port); err != nil {
		return nil, err
	}
	if proxy, _ := t.proxy(request); proxy == nil {
		return t.direct.RoundTrip(request)
	}
	// The proxy resolves the name itself, and may be the only one that can.
	addresses, _ := t.lookUp(request.Context(), "ip", host)
	for _, address := range addresses {
		if err := t.guard.checkAddress(host, port, address); err != nil {
			return nil, err
		}
	}
	return t.proxied.RoundTrip(request)
}

// PortOf is an address's port, or that of its scheme.
func PortOf(address *url.URL) string {
	if port := address.Port(); port != "" {
		return port
	}
	return map[string]string{"http": "80", "https": "443", "ssh": "22"}[address.Scheme]
}

// cappedConn fails once a server has sent too much.
type cappedConn struct {
	net.Conn
	capped io.Reader
}

func capConn(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	tooLarge := archive.LimitError(fmt.Sprintf("the server's answer is larger than %d MiB; name a commit, which needs no list of refs", maxGuardedMiB))
	return &cappedConn{conn, archive.Cap(context.Background(), conn, maxGuardedMiB<<20, tooLarge)}, nil
}

func (c *cappedConn) Read(p []byte) (int, error) { return c.capped.Read(p) }
