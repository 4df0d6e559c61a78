package program

import (
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"
)

const (
	// unsafeCharacters end a string, or start an escape, an interpolation or
	// markup, in some language. A template can put ${DESCRIPTION} anywhere.
	unsafeCharacters = "\"'`\\${}<>&"
	commentEnd       = "*/"
)

// chooseDescription sets the text that replaces ${DESCRIPTION}.
func (p *Program) chooseDescription(manifest *yaml.Node) {
	if !p.IsTemplate {
		return
	}
	own := textOf(field(manifest, "description"))
	if own == "" || strings.Contains(own, descriptionPlaceholder) {
		own = textOf(field(field(manifest, "template"), "description"))
	}
	p.values.description = sanitize(p.values.inName(own))
}

func isUnsafe(r rune) bool {
	// The joiners are invisible, but emoji and several scripts are spelled with them.
	return strings.ContainsRune(unsafeCharacters, r) || !unicode.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r)
}

var harmlessSpellings = strings.NewReplacer(
	`'`, "’", `"`, "”", "`", "’", "&", "and", "<", "(", ">", ")", "{", "(", "}", ")", commentEnd, "* /",
)

// sanitize replaces the unsafe characters in a template's own description. Refusing them would not help, since whoever
// deploys the template cannot correct it.
func sanitize(text string) string {
	return strings.Join(strings.FieldsFunc(harmlessSpellings.Replace(text), func(r rune) bool {
		return isUnsafe(r) || unicode.IsSpace(r)
	}), " ")
}
