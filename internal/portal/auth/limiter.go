package auth

import (
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// signInLimiter counts the failures of each address.
type signInLimiter struct {
	mu        sync.Mutex
	addresses map[string]*rate.Limiter
}

// allow reports whether an address is still under its limit, and adds failures to its count.
func (l *signInLimiter) allow(address string, failures int) bool {
	const maxAddresses = 10_000
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.addresses == nil || len(l.addresses) > maxAddresses {
		l.addresses = map[string]*rate.Limiter{}
	}
	if l.addresses[address] == nil {
		l.addresses[address] = rate.NewLimiter(rate.Every(failureInterval), failureBurst)
	}
	return l.addresses[address].Tokens() >= 1 && l.addresses[address].AllowN(time.Now(), failures)
}
