// Package secrecy decides what is secret and masks it, for the command line, the operator and the portal.
package secrecy

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	// minLength keeps values such as "true" or "5432" out of a Set. Masking them would garble messages, and so give them away.
	minLength = 6
	// minConfigLength is Pulumi's own bound for a value that its user has marked secret.
	minConfigLength = 3
)

// commonWords are left out for the same reason. They are the passwords of many a test server.
var commonWords = []string{"password", "passphrase", "secret", "postgres", "pulumi"}

func isDistinctive(text string) bool {
	return len(text) >= minLength && !slices.Contains(commonWords, text)
}

// Set holds the texts to mask. Join two with append.
type Set []string

// Of returns the texts to mask for a secret: each of its lines, since logs are masked line by line, and each credential in it.
func Of(secret string) Set {
	set := InURLs(secret)
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); isDistinctive(line) {
			set = append(set, line)
		}
	}
	return set
}

// OfConfig is Of for secret config values. It also masks the whole value, even a short one, and its encoded forms.
func OfConfig(secrets ...string) (set Set) {
	for _, secret := range secrets {
		if len(secret) >= minConfigLength && !strings.EqualFold(secret, "true") && !strings.EqualFold(secret, "false") {
			set = slices.Concat(set, Set{secret}, Of(secret), encodings(secret))
		}
	}
	return lo.Uniq(set)
}

// OfOrder gives all that a runner's order says is secret.
func OfOrder(order run.Order) Set {
	set := slices.Clone(order.Hidden)
	for _, value := range order.Spec.Config {
		if value.Secret {
			set = append(set, OfConfig(value.Text)...)
		}
	}
	return set
}

// OfVariable gives what to mask of an environment variable that no one has marked secret.
func OfVariable(name, value string) Set {
	if IsVariable(name) {
		return Of(value)
	}
	return InURLs(value)
}

// OfEnviron is OfVariable for each NAME=VALUE.
func OfEnviron(environ []string) (set Set) {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		set = append(set, OfVariable(name, value)...)
	}
	return set
}

// InURLs gives the credentials of a URL or a connection string, and of any URLs in a longer text.
func InURLs(text string) (set Set) {
	addresses := []string{strings.TrimSpace(text)}
	for _, start := range urlStart.FindAllStringIndex(text, -1) {
		addresses = append(addresses, urlText.FindString(text[start[0]:]))
	}
	for _, address := range addresses {
		for _, c := range credentialsOf(address) {
			if !isDistinctive(c.text) || c.public {
				c.text = c.withContext()
			}
			set = append(set, c.text)
		}
	}
	return set
}

// masks returns pairs of a text and its replacement. Longer texts come first, so that a secret that contains another is
// masked whole. The first pair maps the mask to itself, so that masking twice changes nothing.
func (s Set) masks() (pairs []string) {
	texts := slices.Compact(slices.Sorted(slices.Values(s)))
	slices.SortStableFunc(texts, func(a, b string) int { return len(b) - len(a) })
	for _, text := range append([]string{run.SecretText}, texts...) {
		mask := run.SecretText
		// A URL's user and password keep their delimiters.
		if strings.HasPrefix(text, "//") && strings.HasSuffix(text, "@") {
			mask = "//" + mask + "@"
		}
		pairs = append(pairs, text, mask)
	}
	return pairs
}

// Masker returns a function that masks the set in a text. It is for a server, which holds the secrets of many runs.
func (s Set) Masker() func(string) string { return strings.NewReplacer(s.masks()...).Replace }

// Hide masks the set in all that this process shows from now on, through Pulumi's display and through Mask.
func (s Set) Hide() {
	// Any filter makes the engine copy every text of every step.
	if len(s) == 0 {
		return
	}
	for pair := range slices.Chunk(s.masks(), 2) {
		logging.AddGlobalSecretFilter(pair[:1], pair[1])
	}
}

// Mask masks the secrets that were registered in this process, by Hide or by the engine.
func Mask(text string) string { return logging.FilterString(text) }
