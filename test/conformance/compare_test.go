package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/samber/lo"
)

// departure reports whether two texts of a fact differ only as they are meant to.
type departure func(alone, nested string) bool

// departures are by test.
var departures = map[string]departure{
	"l1-builtin-secret": secretAgain,
	// For a root program that states no version, the engine stores the plugin's in place of the package's.
	"l2-explicit-parameterized-provider": func(alone, nested string) bool {
		return alone == strings.Replace(nested, `"version":"2.0.0"`, `"version":"1.2.3"`, 1)
	},
}

// secretAgain is for a program that sends, in the clear, a value that equals one of its secret config.
// A sub-program has that made secret again, as docs/reference/components.md says.
func secretAgain(alone, nested string) bool { return onlyMoreSecret(decode(alone), decode(nested)) }

// differences lists where a sub-program's outcomes depart from those of the run alone.
func differences(alone, nested []outcome, allowed departure) []string {
	if len(alone) != len(nested) {
		return []string{fmt.Sprintf("%d operations alone, and %d as a sub-program", len(alone), len(nested))}
	}
	var found []string
	for i, first := range alone {
		for _, subject := range slices.Sorted(maps.Keys(lo.Assign(first.facts, nested[i].facts))) {
			want, got := first.facts[subject], nested[i].facts[subject]
			// How far the other resources had come by a failure is down to timing.
			isUnreached := first.halted && (want == "" || got == "") && !strings.HasPrefix(subject, faultPrefix)
			if want != got && !isUnreached && (allowed == nil || !allowed(want, got)) {
				found = append(found, fmt.Sprintf("%s, %s:\n  alone:       %.2000s\n  sub-program: %.2000s\n", first.title, subject, want, got))
			}
		}
	}
	return found
}

// onlyMoreSecret reports whether two values are the same, but for parts that only the second has as secrets.
func onlyMoreSecret(want, got any) bool {
	wantInside, wasSecret := reveal(want)
	got, isSecret := reveal(got)
	if wasSecret && !isSecret {
		return false
	}
	switch want := wantInside.(type) {
	case []any:
		items, ok := got.([]any)
		return ok && slices.EqualFunc(want, items, onlyMoreSecret)
	case map[string]any:
		fields, ok := got.(map[string]any)
		return ok && maps.EqualFunc(want, fields, onlyMoreSecret)
	}
	return wantInside == got
}

func reveal(value any) (inside any, isSecret bool) {
	if fields, _ := value.(map[string]any); fields[sig.Key] == sig.Secret {
		return decode(fields["plaintext"].(string)), true
	}
	return value, false
}

// decode gives nil for no text.
func decode(text string) (value any) {
	_ = json.Unmarshal([]byte(text), &value)
	return value
}
