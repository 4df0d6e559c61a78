package catalog

import (
	"fmt"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/suggest"
)

const maxListed = 20

// synonyms are what people write for a key, having met it elsewhere.
var synonyms = map[string]string{
	"secure": "secret", "sensitive": "secret", "enum": "choices", "options": "choices", "minimum": "min", "maximum": "max",
	"regex": "pattern", "fixed": "value", "const": "value", "config": "parameters", "params": "parameters", "url": "source",
	"repo": "source", "displayname": "title", "title": "label", "prefix": "tagPrefix", "ttl": "lifetime",
	"drift": "driftCheck", "groups": "group", "user": "email", "credentials": "env", "int": "integer", "bool": "boolean", "list": "array",
}

// nearest gives the one of names that was most likely meant, or "".
func nearest(typed string, names []string) string {
	lower := strings.ToLower(typed)
	for _, name := range names {
		if name == synonyms[lower] || strings.HasSuffix(strings.ToLower(name), ":"+lower) {
			return name
		}
	}
	return suggest.Nearest(typed, names...)
}

// suggestion names the near miss, or else all that would do.
func suggestion(typed string, names []string) string {
	if near := nearest(typed, names); near != "" {
		return fmt.Sprintf("did you mean `%s`?", near)
	}
	if len(names) == 0 {
		return "there are none"
	}
	return "use one of " + suggest.Some(names, maxListed)
}
