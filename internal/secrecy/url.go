package secrecy

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	userInfo = regexp.MustCompile(`^[^/\s]*//([^:/?#]*)(?::([^/?#]*))?@`)
	// userInfoOfInvalid finds a password with an unescaped / ? or #, which makes the URL invalid but is still secret.
	userInfoOfInvalid = regexp.MustCompile(`^[^/\s]*//([^:/?#]*)(?::(.*))?@`)
	// inConnectionStrings match what leads up to a password, and then the password.
	inConnectionStrings = []*regexp.Regexp{
		// libpq, ODBC, ADO.NET and Azure: host=db password='x', Server=db;Pwd={x}
		regexp.MustCompile(`(?i)(?:^|[\s;])((?:password|pwd|accountkey|sharedaccess(?:key|signature)) *= *)('[^']*'|"[^"]*"|\{[^}]*}|[^\s;]+)`),
		// Go's MySQL driver: app:x@tcp(db)/name
		regexp.MustCompile(`^([^\s:/]*:)(.+)@(?:tcp|unix)\(`),
		// Oracle: jdbc:oracle:thin:app/x@db
		regexp.MustCompile(`^jdbc:oracle:\w+:([^/@]+/)(.+)@`),
	}

	// One URL may follow another with no space, as in a list of hosts, so each start is read on its own.
	urlStart = regexp.MustCompile(`[A-Za-z][\w+.-]*://`)
	urlText  = regexp.MustCompile(`^[^\s"'<>]+`)
)

const (
	// minTokenLength tells the token in https://TOKEN@host from a user name.
	minTokenLength = 20
	credentialText = "[credential]"
)

// credential is one spelling of a secret part of a URL.
type credential struct {
	// before is the text that leads up to it, such as "user:" or "sig=".
	before, text string
	// public is set if the URL also shows the same text in clear, as postgres://postgres:postgres@db does.
	public bool
	// ofUser is set for the password that follows a URL's user.
	ofUser bool
}

// withContext returns the credential with its delimiters, so that it matches only where it is used as a credential.
func (c credential) withContext() string {
	if c.ofUser {
		return "//" + c.before + c.text + "@"
	}
	return c.before + c.text
}

// credentialsOf returns each credential of an address as written, decoded and re-encoded, since a message may hold any
// of those forms.
func credentialsOf(address string) (found []credential) {
	add := func(c credential, decode func(string) (string, error), encode func(string) string) {
		decoded, _ := decode(c.text)
		for _, c.text = range []string{c.text, decoded, encode(decoded)} {
			if c.text != "" && !slices.Contains(found, c) {
				found = append(found, c)
			}
		}
	}
	pattern := userInfo
	// The brackets of an earlier redaction must not make the URL count as invalid.
	if _, err := url.Parse(strings.ReplaceAll(address, credentialText, "x")); err != nil {
		pattern = userInfoOfInvalid
	}
	if match := pattern.FindStringSubmatch(address); match != nil {
		user, password := match[1], match[2]
		encode := func(text string) string { return url.User(text).String() }
		public := password == user || strings.HasPrefix(address, password+":")
		add(credential{before: user + ":", text: password, public: public, ofUser: true}, url.PathUnescape, encode)
		if strings.HasPrefix(address, "http") && len(user) >= minTokenLength {
			add(credential{before: "//", text: user}, url.PathUnescape, encode)
		}
	}
	_, query, _ := strings.Cut(address, "?")
	query, _, _ = strings.Cut(query, "#")
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); IsQueryParameter(name) {
			add(credential{before: name + "=", text: value}, url.QueryUnescape, url.QueryEscape)
		}
	}
	unquote := func(text string) (string, error) { return strings.Trim(text, `'"{}`), nil }
	for _, pattern := range inConnectionStrings {
		for _, match := range pattern.FindAllStringSubmatch(address, -1) {
			add(credential{before: match[1], text: match[2]}, unquote, strings.Clone)
		}
	}
	return found
}

// HasCredentials reports whether a URL holds a password, a token or a signature.
func HasCredentials(address string) bool { return len(credentialsOf(address)) > 0 }

// Redact gives a URL as it was typed, with "[credential]" for each of its credentials.
func Redact(address string) string { return RedactIn(address, address) }

// RedactIn is Redact for a text that quotes the URL, in any spelling.
func RedactIn(text, address string) string {
	found := credentialsOf(address)
	slices.SortFunc(found, func(a, b credential) int { return len(b.text) - len(a.text) })
	var pairs []string
	for _, c := range found {
		pairs = append(pairs, c.before+c.text, c.before+credentialText)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Strip drops a URL's user and its credentials. One that has neither keeps its spelling.
func Strip(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "invalid"
	}
	query, plain := parsed.Query(), parsed.User == nil
	for name := range query {
		if IsQueryParameter(name) {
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
