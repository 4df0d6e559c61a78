package secrecy

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf16"
)

var (
	// These two start with a plain character, which lets a search skip through a large text.
	percentEscapes = regexp.MustCompile(`%[0-9A-Fa-f]{2}(%[0-9A-Fa-f]{2})*`)
	jsonEscapes    = regexp.MustCompile(`\\(u[0-9A-Fa-f]{4}(\\u[0-9A-Fa-f]{4})*|["\\/bfnrt])`)
	nonASCII       = regexp.MustCompile(`[^\x00-\x7f]`)

	// plainBase64 undoes line wrapping and the alphabet for URLs.
	plainBase64 = strings.NewReplacer("\r", "", "\n", "", "-", "+", "_", "/")
)

// maxLayers is how many nested encodings are undone. A registry login in a Kubernetes Secret has three: base64, in
// JSON, in base64.
const maxLayers = 3

// In reports whether text contains any secret of the set, however short: verbatim, URL-quoted, in JSON or in base64.
func (s Set) In(text string) bool { return len(s) > 0 && s.inLayers(text, maxLayers) }

func (s Set) inLayers(text string, layers int) bool {
	for _, secret := range s {
		if strings.Contains(text, secret) {
			return true
		}
	}
	if layers == 0 {
		return false
	}
	for _, decoded := range decodings(text) {
		if decoded != text && decoded != "" && s.inLayers(decoded, layers-1) {
			return true
		}
	}
	return false
}

// decodings undoes one layer of each encoding, wherever in the text it may be.
func decodings(text string) []string {
	unquote := func(text string) string {
		return percentEscapes.ReplaceAllStringFunc(text, func(escapes string) string {
			decoded, _ := url.PathUnescape(escapes)
			return decoded
		})
	}
	all := []string{unquote(text), jsonEscapes.ReplaceAllStringFunc(text, func(escapes string) (decoded string) {
		_ = json.Unmarshal([]byte(`"`+escapes+`"`), &decoded)
		return decoded
	})}
	if strings.Contains(text, "+") {
		all = append(all, unquote(strings.ReplaceAll(text, "+", " ")))
	}
	// Other letters may precede the encoded part, so try all four alignments.
	runs := strings.FieldsFunc(plainBase64.Replace(text), isOutsideBase64)
	for skipped := range 4 {
		var decoded []byte
		for _, run := range runs {
			// A last, lone character is an error that leaves the rest decoded.
			decoded, _ = base64.RawStdEncoding.AppendDecode(decoded, []byte(run[min(skipped, len(run)):]))
		}
		all = append(all, string(decoded))
	}
	return all
}

func isOutsideBase64(r rune) bool {
	return (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') && (r < '/' || r > '9') && r != '+'
}

// encodings returns a secret as common libraries encode it. Masking only matches text, so it needs each form listed.
func encodings(secret string) Set {
	quoted := strings.ReplaceAll(url.QueryEscape(secret), "+", "%20")
	var inJSON strings.Builder
	encoder := json.NewEncoder(&inJSON)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(secret)
	escaped := inJSON.String()[1 : inJSON.Len()-len("\"\n")]
	set := Set{
		url.QueryEscape(secret), quoted,
		// Python's quote, and JavaScript's encodeURIComponent.
		strings.ReplaceAll(quoted, "%2F", "/"),
		strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(quoted),
		escaped, nonASCII.ReplaceAllStringFunc(escaped, func(letter string) (units string) {
			for _, unit := range utf16.Encode([]rune(letter)) {
				units += fmt.Sprintf(`\u%04x`, unit)
			}
			return units
		}),
		base64.StdEncoding.EncodeToString([]byte(secret)),
	}
	for _, inner := range inBase64(secret) {
		if len(inner) >= minLength {
			set = append(set, inner)
		}
	}
	return set
}

// inBase64 returns the base64 that text produces inside longer content, once for each of the three alignments. It
// leaves out the characters at either end that depend on the neighbouring bytes.
func inBase64(text string) (forms []string) {
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat(" ", offset) + text))
		const bitsPerByte, bitsPerLetter = 8, 6
		start, end := (offset*bitsPerByte+bitsPerLetter-1)/bitsPerLetter, (offset+len(text))*bitsPerByte/bitsPerLetter
		forms = append(forms, encoded[start:max(start, end)])
	}
	return forms
}
