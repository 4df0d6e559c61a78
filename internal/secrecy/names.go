package secrecy

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/httputil"
)

// keyKinds are the words before "key" that make it a secret one.
const keyKinds = `(api|access|private|secret|signing|license|encryption)`

var (
	variableName = regexp.MustCompile(`(?i)(passphrase|password|passwd|token|secret|_pass|_pwd|` +
		keyKinds + `_?key)($|_|\d)|(_key|credentials?|connection_?string)$`)
	// aboutSecret matches names such as SECRET_NAME, which describe a secret and are not one. Their values are often
	// common in logs.
	aboutSecret = regexp.MustCompile(`(?i)_(name|namespace|file|path|dir|url|endpoint|arn|type|region|ttl|` +
		`policy|enabled|mode|method|version|key_id|application_credentials)$`)
	configKey = regexp.MustCompile(`(password|passwd|\bpwd|\bpass|passphrase|secret|token|credentials?|` +
		keyKinds + ` ?key|connection ?string)$`)
	passwordName = regexp.MustCompile(`(?i)^(ssl)?password$`)
)

// IsVariable reports whether an environment variable's name says that its value is secret.
func IsVariable(name string) bool {
	return variableName.MatchString(name) && !aboutSecret.MatchString(name)
}

// IsConfigKey reports whether the lower-case words of a config key end like a secret's name:
// "db password" does, and "password length" does not.
func IsConfigKey(words []string) bool { return configKey.MatchString(strings.Join(words, " ")) }

// IsQueryParameter reports whether a parameter of a URL's query is a password, a token or a signature.
func IsQueryParameter(name string) bool {
	return passwordName.MatchString(name) || len(httputil.URLSecrets("?"+url.QueryEscape(name)+"=any")) > 0
}
