// Package secrecy tells which parts of a URL, and which variables, are secret.
package secrecy

import (
	"net/url"
	"regexp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/httputil"
)

var (
	variableName = regexp.MustCompile(`(?i)(passphrase|password|token|secret)($|_|\d)|_key$`)
	// aboutSecret ends a name such as SECRET_NAME, whose value is often a word that logs are full of.
	aboutSecret  = regexp.MustCompile(`(?i)_(name|namespace|file|path|dir|url|endpoint|arn|type|region|ttl)$`)
	passwordName = regexp.MustCompile(`(?i)^(ssl)?password$`)
)

// IsVariable reports whether an environment variable's name says that its value is secret.
func IsVariable(name string) bool {
	return variableName.MatchString(name) && !aboutSecret.MatchString(name)
}

// IsParameter reports whether a parameter of a URL's query is a password, a token or a signature.
func IsParameter(name string) bool {
	return passwordName.MatchString(name) || len(httputil.URLSecrets("?"+url.QueryEscape(name)+"=any")) > 0
}

// InURL returns a URL's credentials, decoded. An invalid URL has none.
func InURL(address string) (secrets []string) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil
	}
	password, _ := parsed.User.Password()
	secrets = []string{password}
	for name, values := range parsed.Query() {
		if IsParameter(name) {
			secrets = append(secrets, values...)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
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
