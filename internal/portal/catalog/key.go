package catalog

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// unnamed is the placeholder for the name of a project that the user chooses.
const unnamed = "stackyard-unnamed-project"

// fieldKey normalizes a config key as in Field.Key. project is "" if it is not known.
func fieldKey(project, text string) (string, error) {
	key, err := program.ParseKey(unnamed, text)
	if err != nil {
		return "", err
	}
	if key.Namespace() == unnamed || key.Namespace() == project {
		return key.Name(), nil
	}
	return key.Namespace() + ":" + key.Name(), nil
}

func isNamespaced(key string) bool { return strings.Contains(key, ":") }

var (
	// wordStartPattern finds where a word starts. In a series of capitals that is the last: the S of HTTPServer.
	wordStartPattern = regexp.MustCompile(`(\p{Ll}|\d)(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll}{2})`)

	initialisms = strings.Fields(`aks ami api arn aws cdn cidr cpu db dns ec2 eks gb gcp gke gpu html http https iam id ip
		json kms oci os sku sql ssh ssl tls ttl uri url vm vpc`)
)

// wordsOf splits a key in any style into words in lower case.
func wordsOf(key string) []string {
	spaced := wordStartPattern.ReplaceAllString(key, "$1$3 $2$4")
	return strings.FieldsFunc(strings.ToLower(spaced), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// labelOf makes "Node count" of nodeCount, and "AWS region" of aws:region.
func labelOf(key string) string {
	words := wordsOf(key)
	if len(words) == 0 {
		return key
	}
	for i, word := range words {
		if slices.Contains(initialisms, word) {
			words[i] = strings.ToUpper(word)
		}
	}
	label := []rune(strings.Join(words, " "))
	label[0] = unicode.ToUpper(label[0])
	return string(label)
}

func looksSecret(key string) bool { return secrecy.IsConfigKey(wordsOf(key)) }
