package program

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	projectPlaceholder     = "${PROJECT}"
	descriptionPlaceholder = "${DESCRIPTION}"
)

// placeholders holds what a template's placeholders stand for. Neither value
// has a quote, a backslash or a line break, so inside quotes both stay text.
type placeholders struct {
	project, description string
}

func hasPlaceholder(text string) bool {
	return strings.Contains(text, projectPlaceholder) || strings.Contains(text, descriptionPlaceholder)
}

func (v placeholders) inText(text string) string {
	return strings.NewReplacer(projectPlaceholder, v.project, descriptionPlaceholder, v.description).Replace(text)
}

// inName renders a file name or a key, where a description has no place.
func (v placeholders) inName(name string) string {
	return placeholders{project: v.project}.inText(name)
}

// inFile renders the content of the text file at path.
func (v placeholders) inFile(path, text string) string {
	if !hasPlaceholder(text) {
		return text
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml":
		text = v.quotePlainScalars(text)
	case ".json":
		text = quoteBarePlaceholders(text)
	}
	return v.inText(text)
}

var (
	placeholderPattern = regexp.MustCompile(`\$\{(PROJECT|DESCRIPTION)\}`)
	escapedPattern     = regexp.MustCompile(`stackyardMask\d+(PROJECT|DESCRIPTION)`)
	jsonTextPattern    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + placeholderPattern.String())
	// plainPattern matches text that is a string without quotes in any YAML
	// context, unless keywordPattern matches too (YAML 1.1 has the longer list).
	plainPattern   = regexp.MustCompile(`^[A-Za-z][\w./-]*( [\w./-]+)*$`)
	keywordPattern = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// escapePlaceholders turns each placeholder into a unique plain word. Braces are syntax in YAML, so `[${PROJECT}]`
// parses only when escaped.
func escapePlaceholders(text string) string {
	count := 0
	return placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		count++
		return fmt.Sprintf("stackyardMask%d%s", count, strings.Trim(placeholder, "${}"))
	})
}

func unescapePlaceholders(text string) string { return escapedPattern.ReplaceAllString(text, "$${$1}") }

// quotePlainScalars quotes each unquoted scalar that would not be the same
// string once rendered, and leaves every other byte alone. Text that is not
// YAML, such as a Helm template, comes back as it is.
func (v placeholders) quotePlainScalars(text string) string {
	rest := escapePlaceholders(text)
	scalars, err := escapedPlainScalars(rest)
	if err != nil {
		return text
	}
	var out strings.Builder
	for _, scalar := range scalars {
		rendered := v.inText(unescapePlaceholders(scalar))
		if plainPattern.MatchString(rendered) && !keywordPattern.MatchString(rendered) {
			continue
		}
		// The escaped placeholder makes the scalar unique. In the file it may be folded over lines.
		words := strings.Fields(regexp.QuoteMeta(scalar))
		if span := regexp.MustCompile(strings.Join(words, `[\s\p{Z}\x{85}]+`)).FindStringIndex(rest); span != nil {
			out.WriteString(rest[:span[0]] + JSONText(scalar))
			rest = rest[span[1]:]
		}
	}
	return unescapePlaceholders(out.String() + rest)
}

func escapedPlainScalars(escaped string) ([]string, error) {
	var scalars []string
	decoder := yaml.NewDecoder(strings.NewReader(escaped))
	for {
		var file yaml.Node
		if err := decoder.Decode(&file); errors.Is(err, io.EOF) {
			return scalars, nil
		} else if err != nil {
			return nil, err
		}
		visit(&file, func(node *yaml.Node) {
			if node.Kind == yaml.ScalarNode && node.Style&^yaml.TaggedStyle == 0 && escapedPattern.MatchString(node.Value) {
				scalars = append(scalars, node.Value)
			}
		})
	}
}

// quoteBarePlaceholders puts quotes around placeholders that stand for a whole
// JSON value. Text that is not JSON even then comes back as it is.
func quoteBarePlaceholders(text string) string {
	quoted := jsonTextPattern.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, `"`) {
			return match
		}
		return `"` + match + `"`
	})
	if !json.Valid([]byte(strings.TrimPrefix(quoted, byteOrderMark))) {
		return text
	}
	return quoted
}
