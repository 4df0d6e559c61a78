package state

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/httputil"
)

const credentialText = "[credential]"

// These work on the text as it was typed, which may be escaped, or not a valid URL at all.
var (
	userPasswordPattern  = regexp.MustCompile(`^[^/]*//[^:/]*:(.+)@`)
	queryPasswordPattern = regexp.MustCompile(`(?i)[?&\s](?:ssl)?password=([^&\s]+)`)
)

// redact hides the credentials of the backend's URL in text.
func (b *Backend) redact(text string) string {
	withPassword, secrets := b.url, httputil.URLSecrets(b.url)
	// In a valid URL, a later @ belongs to the query.
	if u, err := url.Parse(b.url); err == nil {
		withPassword, _, _ = strings.Cut(b.url, "?")
		if password, has := u.User.Password(); has {
			// Alone, a password such as "postgres" would hide the scheme too.
			secrets = slices.DeleteFunc(secrets, func(secret string) bool { return secret == password })
			_, respelt, _ := strings.Cut(u.User.String(), ":")
			text = strings.ReplaceAll(text, ":"+respelt+"@", ":"+credentialText+"@")
		}
	}
	if match := userPasswordPattern.FindStringSubmatch(withPassword); match != nil {
		text = strings.ReplaceAll(text, ":"+match[1]+"@", ":"+credentialText+"@")
	}
	for _, secret := range slices.Clone(secrets) {
		secrets = append(secrets, url.QueryEscape(secret))
	}
	for _, match := range queryPasswordPattern.FindAllStringSubmatch(b.url, -1) {
		secrets = append(secrets, match[1])
	}
	// The longest goes first, in case it holds another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, "="+secret, "="+credentialText)
	}
	return text
}
