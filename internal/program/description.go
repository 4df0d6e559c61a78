package program

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

const (
	maxDescriptionBytes = 256
	// unsafeCharacters end a string, or start an escape, an interpolation or
	// markup, in some language. A template can put ${DESCRIPTION} anywhere.
	unsafeCharacters = "\"'`\\${}<>&"
	commentEnd       = "*/"
)

// chooseDescription settles the text that stands for ${DESCRIPTION}.
func (p *Program) chooseDescription(manifest *yaml.Node, given string) error {
	if !p.IsTemplate {
		return nil
	}
	if given != "" {
		p.values.description = strings.TrimSpace(given)
		return checkDescription(given)
	}
	own := textOf(field(manifest, "description"))
	if own == "" || strings.Contains(own, descriptionPlaceholder) {
		own = textOf(field(field(manifest, "template"), "description"))
	}
	p.values.description = neutralized(p.values.inName(own))
	return nil
}

func isUnsafe(r rune) bool {
	// The joiners are invisible, but emoji and several scripts are spelled with them.
	return strings.ContainsRune(unsafeCharacters, r) || !unicode.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r)
}

func checkDescription(text string) error {
	if len(text) > maxDescriptionBytes {
		return fmt.Errorf("the description is longer than %d bytes; shorten it", maxDescriptionBytes)
	}
	if !utf8.ValidString(text) {
		return errors.New("the description is not UTF-8 text")
	}
	found := ""
	if i := strings.IndexFunc(text, isUnsafe); i >= 0 {
		r, _ := utf8.DecodeRuneInString(text[i:])
		found = string(r)
	} else if strings.Contains(text, commentEnd) {
		found = commentEnd
	}
	if found != "" {
		return fmt.Errorf("the description may not contain %q, because it is copied into the template's code; "+
			"write one line without %s or any of %s", found, commentEnd, unsafeCharacters)
	}
	return nil
}

var harmlessSpellings = strings.NewReplacer(
	`'`, "’", `"`, "”", "`", "’", "&", "and", "<", "(", ">", ")", "{", "(", "}", ")", commentEnd, "* /",
)

// neutralized makes a template's own description safe. Whoever deploys the
// template cannot correct it, so it is not refused.
func neutralized(text string) string {
	return strings.Join(strings.FieldsFunc(harmlessSpellings.Replace(text), func(r rune) bool {
		return isUnsafe(r) || unicode.IsSpace(r)
	}), " ")
}
