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

// reveals reports whether text holds one of the sub-program's secrets, or anything else that the output would mask.
func (c *subProgramConfig) reveals(text string) bool {
	return c.secrets.In(text) || secrecy.Mask(text) != text
}

var word = regexp.MustCompile(`\S+`)

// mask hides secrets in a sub-program's output, even encoded ones. It hides each word that holds a secret, or all of
// the text if a secret spans words.
func (c *subProgramConfig) mask(text string) string {
	secrets := secrecy.OfConfig(c.secrets...)
	if text = secrecy.Mask(text); !secrets.In(text) {
		return text
	}
	text = word.ReplaceAllStringFunc(text, func(word string) string { return lo.Ternary(secrets.In(word), run.SecretText, word) })
	// Take the masks out before checking again, since their own text may contain a short secret.
	return lo.Ternary(secrets.In(strings.ReplaceAll(text, run.SecretText, " ")), run.SecretText+"\n", text)
}

// markSecrets wraps as secret each value that holds a secret's text. A program that reads a secret with a plain
// config.get gets text that is no longer marked.
func markSecrets(fields *structpb.Struct, holdsSecret func(string) bool) {
	reveals := func(text string) bool { return text != "" && text != program.Unknown && holdsSecret(text) }
	rewriteValues(fields, func(value *structpb.Value, isSecret bool) *structpb.Value {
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

// partOfSecret is the text to mask for a value inside a secret list or map. It is empty for a small number, which would
// match most text.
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
		rewriteValues(withField(nil, "", &parsed), func(value *structpb.Value, _ bool) *structpb.Value {
			texts = append(texts, partOfSecret(value))
			return value
		})
	}
	return texts
}
