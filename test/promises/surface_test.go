// Package promises_test fails when a change would break a caller, or could not open stored data.
package promises_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var record = flag.Bool("record", false, "add the names that the manual now shows to the promises")

var surfaces = map[string]func(*testing.T) surface{
	"cli": commands, "settings": settings, "api": apiRoutes, "web": webRoutes,
	"crds": resources, "catalog": catalogKeys, "sdk": sdkNames, "provider": providerSchema,
}

func TestSurface(t *testing.T) {
	t.Parallel()
	manual := readManual(t)
	for name, read := range surfaces {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join("surface", name+".txt")
			content, err := os.ReadFile(file)
			require.True(t, err == nil || *record, "%v", err)
			promised := slices.Collect(strings.Lines(string(content)))
			now := read(t)
			require.NotEmpty(t, now)
			shown := maps.Clone(now)
			maps.DeleteFunc(shown, func(subject string, _ shape) bool { return !manual.shows(subject) })

			if faults := now.breaks(t, promised); len(faults) > 0 {
				t.Errorf("These changes break programs that follow the manual. README.md says what can change, and how to make a break.\n%s", strings.Join(faults, "\n"))
				return
			}
			for _, line := range promised {
				if subject, _, _ := strings.Cut(line, "\t"); !manual.shows(subject) {
					t.Errorf("%s is promised, so the manual must go on showing it", subject)
				}
			}
			added := without(shown.lines(t), promised)
			if *record {
				require.NoError(t, os.WriteFile(file, []byte(strings.Join(slices.Sorted(slices.Values(append(promised, added...))), "")), 0o644))
			} else if len(added) > 0 {
				t.Errorf("The manual now shows these. To promise them, run `make promises` and commit %s.\n%s", file, strings.Join(added, ""))
			}
		})
	}
}

// lines are what a file of promises holds: a subject, a tab, and its shape.
func (s surface) lines(t *testing.T) (lines []string) {
	for _, subject := range slices.Sorted(maps.Keys(s)) {
		line := &strings.Builder{}
		line.WriteString(subject + "\t")
		encoder := json.NewEncoder(line)
		encoder.SetEscapeHTML(false)
		require.NoError(t, encoder.Encode(s[subject]))
		lines = append(lines, line.String())
	}
	return lines
}

// breaks lists the promises that the surface does not keep. A subject that has changed has several, and each still holds.
func (s surface) breaks(t *testing.T, promised []string) (faults []string) {
	for _, line := range promised {
		subject, text, _ := strings.Cut(line, "\t")
		var was shape
		require.NoError(t, json.Unmarshal([]byte(text), &was), line)
		if now, exists := s[subject]; !exists {
			faults = append(faults, subject+" is gone")
		} else if ways := was.brokenBy(now); len(ways) > 0 {
			faults = append(faults, subject+" "+strings.Join(ways, "; "))
		}
	}
	return faults
}

func TestOnlyWhatBreaksACallerIsAFault(t *testing.T) {
	t.Parallel()
	const (
		plain    = `{"type": "object", "properties": {"a": {"type": "string"}}}`
		required = `{"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}`
	)
	// Each change is a fault, and the change back is none.
	for _, change := range []struct {
		way             direction
		was, now, fault string
	}{
		{input, plain, `{"type": "object"}`, "x.a is gone"},
		{output, plain, `{"type": "object"}`, "x.a is gone"},
		{input, plain, required, "x now needs [a]"},
		{output, required, plain, "x may now lack [a]"},
		{input, `{"type": ["string", "number"]}`, `{"type": "string"}`, "x now takes only [string]"},
		{output, `{"type": "string"}`, `{"type": ["string", "null"]}`, "x gave [string], and now gives [null string]"},
		{input, `{"enum": ["a", "b"]}`, `{"enum": ["a"]}`, "x now allows only [a]"},
		{input, `{}`, `{"enum": ["a"]}`, "x now allows only [a]"},
		{input, `{"maxLength": 9}`, `{"maxLength": 8}`, "x has a tighter maxLength: 8"},
		{input, `{"items": {"minimum": 0}}`, `{"items": {"minimum": 1}}`, "x[] has a tighter minimum: 1"},
		{input, `{}`, `{"allOf": [{"$ref": "#/word"}], "word": {"pattern": "a"}}`, "x has a tighter pattern: a"},
		{input, `{"anyOf": [{"type": "string"}, {"type": "array"}]}`, `{"anyOf": [{"type": "array"}]}`, "x(value) is gone"},
	} {
		read := func(text string) surface {
			s := schemas{surface: surface{}, document: decode(t, []byte(text))}
			s.add("x", s.document, change.way)
			return s.surface
		}
		was, now := read(change.was), read(change.now)
		assert.Equal(t, []string{change.fault}, now.breaks(t, was.lines(t)))
		assert.Empty(t, was.breaks(t, now.lines(t)), fmt.Sprint(change))
	}
}
