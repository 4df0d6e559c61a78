// Package secrecy says what is secret, and masks it, for every way in.
package secrecy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"

	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	// shortest keeps values such as "true" or "5432" out of a Set. Masking them would garble messages, and so give them away.
	shortest = 6
	// shortestConfig is Pulumi's own bound for a value that its user has marked secret.
	shortestConfig = 3
)

// Set holds the texts to mask. Join two with append.
type Set []string

// Of gives what to mask of a secret: each line, since logs are masked line by line, and each credential on its own.
func Of(secret string) Set {
	set := InURLs(secret)
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortest {
			set = append(set, line)
		}
	}
	return set
}

// OfConfig is Of for secret config, which is also masked whole, and when it is short.
func OfConfig(secrets ...string) (set Set) {
	for _, secret := range secrets {
		if len(secret) >= shortestConfig && !strings.EqualFold(secret, "true") && !strings.EqualFold(secret, "false") {
			set = append(append(set, secret), Of(secret)...)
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
	for _, address := range append(urlInText.FindAllString(text, -1), strings.TrimSpace(text)) {
		for _, c := range credentialsOf(address) {
			// A common word is masked only where it stands as the password.
			if len(c.text) < shortest || c.public {
				c.text = c.before + c.text
			}
			set = append(set, c.text)
		}
	}
	return set
}

// sorted drops repeats, and puts the longest first, since a secret that holds another must be masked before it.
// The mask itself leads, so that masking twice is the same as masking once.
func (s Set) sorted() []string {
	texts := slices.Compact(slices.Sorted(slices.Values(s)))
	slices.SortStableFunc(texts, func(a, b string) int { return len(b) - len(a) })
	return append([]string{run.SecretText}, texts...)
}

// Masker returns a function that masks the set in a text. It is for a server, which holds the secrets of many runs.
func (s Set) Masker() func(string) string {
	var pairs []string
	for _, secret := range s.sorted() {
		pairs = append(pairs, secret, run.SecretText)
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string { return maskPasswords(replacer.Replace(text)) }
}

// Hide masks the set in all that this process shows from now on, through Pulumi's display and through Mask.
func (s Set) Hide() { logging.AddGlobalSecretFilter(s.sorted(), run.SecretText) }

// Mask masks all that this process, or the engine in it, has been told to hide.
func Mask(text string) string { return maskPasswords(logging.FilterString(text)) }

// unmaskedPassword is in a URL that no one has told us of, such as one that a program has put together.
var unmaskedPassword = regexp.MustCompile(`(://[^:/\s"'@\[]*:)[^\[/\s"'][^/\s"']*@`)

func maskPasswords(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return unmaskedPassword.ReplaceAllString(text, "${1}"+run.SecretText+"@")
}
