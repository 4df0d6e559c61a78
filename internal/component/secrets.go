package component

import (
	"regexp"
	"strings"

	"github.com/samber/lo"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// reveals reports whether a sub-program's text holds one of its secrets, or anything else that the screen would mask.
func (c *instanceConfig) reveals(text string) bool {
	return c.secrets.In(text) || secrecy.Mask(text) != text
}

var word = regexp.MustCompile(`\S+`)

// mask hides what only decoding finds in a sub-program's output: each word that holds a secret, or else all of it.
func (c *instanceConfig) mask(text string) string {
	secrets := secrecy.OfConfig(c.secrets...)
	if text = secrecy.Mask(text); !secrets.In(text) {
		return text
	}
	text = word.ReplaceAllStringFunc(text, func(word string) string { return lo.Ternary(secrets.In(word), run.SecretText, word) })
	// The mask may itself hold a short secret.
	return lo.Ternary(secrets.In(strings.ReplaceAll(text, run.SecretText, " ")), run.SecretText+"\n", text)
}

// conceal makes secret each value that holds a secret. A program that reads one with a plain config.get gets text that is no longer marked.
func conceal(fields *structpb.Struct, holdsSecret func(string) bool) {
	reveals := func(text string) bool { return text != "" && text != program.Unknown && holdsSecret(text) }
	edit(fields, func(value *structpb.Value, isSecret bool) *structpb.Value {
		if isSecret {
			return value
		}
		leaks := reveals(textOf(value)) || (signature(value) == "" && lo.SomeBy(lo.Keys(value.GetStructValue().GetFields()), reveals))
		eachAsset(value, func(asset map[string]*structpb.Value) {
			leaks = leaks || reveals(asset["text"].GetStringValue()) || reveals(asset["uri"].GetStringValue())
		})
		if leaks {
			return secret(value)
		}
		return value
	})
}

// partOfSecret is the text of a value inside a secret list or map. A small number there is a count or an index, and is in most text.
func partOfSecret(value *structpb.Value) string {
	const fewestDigits = 3
	if text := textOf(value); value.GetStringValue() != "" || len(strings.TrimPrefix(text, "-")) >= fewestDigits {
		return text
	}
	return ""
}

// textsIn returns text, and the strings and numbers inside it if it is JSON.
func textsIn(text string) []string {
	texts := []string{text}
	var parsed structpb.Value
	if strings.ContainsAny(text, "[{") && parsed.UnmarshalJSON([]byte(text)) == nil {
		edit(withField(nil, "", &parsed), func(value *structpb.Value, _ bool) *structpb.Value {
			texts = append(texts, partOfSecret(value))
			return value
		})
	}
	return texts
}
