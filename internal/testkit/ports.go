package testkit

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// Linux and macOS pick the ports of other sockets from above this range.
const firstPort, portCount = 20000, 12000

// FreePort returns a loopback port that stays free until the test ends, for a server that cannot pick its own,
// or that starts more than once.
func FreePort(t testing.TB) string {
	t.Helper()
	var err error
	for range 100 {
		port := strconv.Itoa(firstPort + rand.IntN(portCount))
		if err = reserve(t, "127.0.0.1:"+port); err == nil {
			return port
		}
	}
	require.NoError(t, err, "no loopback port is free")
	return ""
}

// FreeAddress is FreePort with its host.
func FreeAddress(t testing.TB) string {
	t.Helper()
	return "127.0.0.1:" + FreePort(t)
}

// reserve holds the UDP port of the same number, which keeps the tests of every process off it.
func reserve(t testing.TB, address string) error {
	reservation, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = reservation.Close() })
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
