// Package secrecy tells which parts of a URL, and which variables, are secret.
package secrecy

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/httputil"
)

var (
	variableName = regexp.MustCompile(`(?i)(passphrase|password|passwd|token|secret|_pass|_pwd|` +
		`(api|access|private|secret|signing|license|encryption)_?key)($|_|\d)|(_key|credentials?|connection_?string)$`)
	// aboutSecret ends a name such as SECRET_NAME, whose value is often a word that logs are full of.
	aboutSecret = regexp.MustCompile(`(?i)_(name|namespace|file|path|dir|url|endpoint|arn|type|region|ttl|` +
		`policy|enabled|mode|method|version|key_id|application_credentials)$`)
	passwordName = regexp.MustCompile(`(?i)^(ssl)?password$`)

	userInfo = regexp.MustCompile(`^[^/\s]*//([^:/?#]*)(?::([^/?#]*))?@`)
	// An unescaped / ? or # in a password makes a URL invalid, and the password no less secret.
	userInfoOfInvalid = regexp.MustCompile(`^[^/\s]*//([^:/?#]*)(?::(.*))?@`)
)

// shortestToken tells the user of https://TOKEN@host from a person's name.
const shortestToken = 20

// IsVariable reports whether an environment variable's name says that its value is secret.
func IsVariable(name string) bool {
	return variableName.MatchString(name) && !aboutSecret.MatchString(name)
}

// IsParameter reports whether a parameter of a URL's query is a password, a token or a signature.
func IsParameter(name string) bool {
	return passwordName.MatchString(name) || len(httputil.URLSecrets("?"+url.QueryEscape(name)+"=any")) > 0
}

// InURL returns a URL's credentials, both as written and decoded, since a message may hold either.
func InURL(address string) (secrets []string) {
	add := func(written string, decode func(string) (string, error)) {
		decoded, _ := decode(written)
		for _, secret := range []string{written, decoded} {
			if secret != "" && !slices.Contains(secrets, secret) {
				secrets = append(secrets, secret)
			}
		}
	}
	pattern := userInfo
	if _, err := url.Parse(address); err != nil {
		pattern = userInfoOfInvalid
	}
	if match := pattern.FindStringSubmatch(address); match != nil {
		user, password := match[1], match[2]
		add(password, url.PathUnescape)
		if strings.HasPrefix(address, "http") && len(user) >= shortestToken {
			add(user, url.PathUnescape)
		}
	}
	_, query, _ := strings.Cut(address, "?")
	query, _, _ = strings.Cut(query, "#")
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); IsParameter(name) {
			add(value, url.QueryUnescape)
		}
	}
	return secrets
}

// Strip drops a URL's user and its credentials. One that has neither keeps its spelling.
func Strip(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "invalid"
	}
	query, plain := parsed.Query(), parsed.User == nil
	for name := range query {
		if IsParameter(name) {
			delete(query, name)
			plain = false
		}
	}
	if plain {
		return address
	}
	parsed.User, parsed.RawQuery = nil, query.Encode()
	return parsed.String()
}
