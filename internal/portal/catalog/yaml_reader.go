package catalog

import (
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

var (
	namePattern     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// reader takes values from a file's nodes, and notes every fault rather than stop at the first.
// Its messages quote keys and names, and never a value that could be a secret.
type reader struct {
	file     string
	baseDir  string
	findings []Finding
	// references are checked at the end, since they may come before what they name.
	references []reference
	external   []externalSetting
}

// value is a node, and what to call it in a message.
type value struct {
	*yaml.Node
	called string
}

func (r *reader) add(severity Severity, line int, format string, args ...any) {
	r.findings = append(r.findings, Finding{Severity: severity, File: r.file, Line: line, Message: fmt.Sprintf(format, args...)})
}

func (r *reader) errorf(at value, format string, args ...any) { r.add(Error, at.Line, format, args...) }

func (r *reader) warnf(at value, format string, args ...any) {
	r.add(Warning, at.Line, format, args...)
}

func (r *reader) expect(v value, holds bool, be string) bool {
	if !holds {
		r.errorf(v, "%s must be %s", v.called, be)
	}
	return holds
}

func (v value) isScalar() bool { return v.Kind == yaml.ScalarNode && v.Tag != "!!null" }

func (v value) isMapping() bool { return v.Kind == yaml.MappingNode }

// pairs yields the keys and values of a mapping.
func (v value) pairs() iter.Seq2[value, value] {
	return func(yield func(key, member value) bool) {
		for i := 0; v.isMapping() && i+1 < len(v.Content); i += 2 {
			key := v.Content[i]
			if !yield(value{key, "a key of " + v.called}, value{v.Content[i+1], fmt.Sprintf("`%.80s`", key.Value)}) {
				return
			}
		}
	}
}

// member gives the value under a key of a mapping. If there is none, that is a null on the mapping's line.
func (v value) member(name string) (value, bool) {
	for key, member := range v.pairs() {
		if key.Value == name {
			return member, true
		}
	}
	return value{&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: v.Line}, name}, false
}

// entries is pairs, and reports an error if v is not a mapping.
func (r *reader) entries(v value) iter.Seq2[value, value] {
	r.expect(v, v.isMapping(), "a mapping, of `key: value` entries")
	return v.pairs()
}

// keys says what to do with the value under each key that a mapping may have.
type keys map[string]func(value)

// into reads a value into a variable.
func into[T any](variable *T, read func(value) T) func(value) {
	return func(v value) { *variable = read(v) }
}

// object reads a mapping of known keys.
func (r *reader) object(v value, known keys, required ...string) {
	names := slices.Sorted(maps.Keys(known))
	for key, member := range r.entries(v) {
		if read := known[key.Value]; read != nil {
			read(member)
			continue
		}
		r.errorf(key, "%s has the unknown key `%.80s`; %s", v.called, key.Value, suggestion(key.Value, names))
		required = slices.DeleteFunc(required, func(name string) bool { return name == nearest(key.Value, names) })
	}
	for _, name := range required {
		if _, has := v.member(name); !has && v.isMapping() {
			r.errorf(v, "%s has no `%s`; add it", v.called, name)
		}
	}
}

// listOf reads each item of a list.
func listOf[T any](r *reader, read func(value) T) func(value) []T {
	return func(v value) (items []T) {
		if r.expect(v, v.Kind == yaml.SequenceNode, "a list, such as [a, b] or lines that start with `- `") {
			for _, item := range v.Content {
				items = append(items, read(value{item, "an item of " + v.called}))
			}
		}
		return items
	}
}

// nonEmptyListOf is listOf for a key whose absence means "all". It refuses an empty list, which would look like "none".
func nonEmptyListOf[T any](r *reader, read func(value) T) func(value) []T {
	return func(v value) []T {
		if v.Kind == yaml.SequenceNode && len(v.Content) == 0 {
			r.errorf(v, "%s is empty; name at least one, or leave it out to allow all", v.called)
		}
		return listOf(r, read)(v)
	}
}

func oneOf[T ~string](r *reader, allowed ...T) func(value) T {
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return func(v value) T {
		if r.expect(v, v.isScalar(), "one of "+suggest.Some(names, maxListed)) && !slices.Contains(names, v.Value) {
			r.errorf(v, "%s cannot be `%.80s`; %s", v.called, v.Value, suggestion(v.Value, names))
		}
		return T(v.Value)
	}
}

// text gives any scalar as it was typed, so that 007 and 1.10 stay what they are.
func (r *reader) text(v value) string {
	if !r.expect(v, v.isScalar(), `text; put it in quotes, or write "" for none`) {
		return ""
	}
	return v.Value
}

func (r *reader) word(v value) string {
	if !r.expect(v, v.isScalar() && strings.TrimSpace(v.Value) != "", "text that is not empty") {
		return ""
	}
	return v.Value
}

func (r *reader) name(v value) string {
	if !r.expect(v, v.isScalar() && namePattern.MatchString(v.Value), "up to 63 letters, digits, hyphens, dots and underscores, starting with a letter or a digit") {
		return ""
	}
	return v.Value
}

// uniqueName refuses a name that it has read before.
func (r *reader) uniqueName(kind string) func(value) string {
	lines := map[string]int{}
	return func(v value) string {
		name := r.name(v)
		if line, taken := lines[name]; taken && name != "" {
			r.errorf(v, "there is already a %s named %s, on line %d; rename one", kind, name, line)
		}
		lines[name] = v.Line
		return name
	}
}

func (r *reader) flag(v value) bool {
	return r.expect(v, v.Tag == "!!bool", "true or false") && strings.EqualFold(v.Value, "true")
}

func (r *reader) number(v value) *float64 {
	number, ok := parseNumber(v.Value)
	if !r.expect(v, ok && (v.Tag == "!!int" || v.Tag == "!!float"), "a number, without quotes") {
		return nil
	}
	return &number
}

func (r *reader) atLeast(least int) func(value) int {
	return func(v value) int {
		count, err := strconv.Atoi(v.Value)
		r.expect(v, err == nil && v.Tag == "!!int" && count >= least, fmt.Sprintf("a whole number, %d or more", least))
		return count
	}
}

func (r *reader) duration(v value) time.Duration {
	length, err := ParseDuration(v.Value)
	if !r.expect(v, err == nil && length > 0, "a length of time above zero, such as 30m, 12h or 7d") {
		return 0
	}
	return length
}

// path gives an absolute path.
func (r *reader) path(v value) string {
	if path := r.word(v); !filepath.IsAbs(path) {
		return filepath.Join(r.baseDir, path)
	}
	return v.Value
}

func (r *reader) variable(v value) string {
	r.expect(v, v.isScalar() && variablePattern.MatchString(v.Value), "the name of an environment variable: letters, digits and underscores, with no $")
	return v.Value
}

// setting reads text, {fromEnv: NAME} or {fromFile: PATH}.
func (r *reader) setting(v value) (s Setting) {
	if v.isScalar() {
		return Setting{Text: v.Value}
	}
	if r.expect(v, v.isMapping() && len(v.Content) == 2, "text, {fromEnv: NAME} or {fromFile: PATH}") {
		r.object(v, keys{"fromEnv": into(&s.FromEnv, r.variable), "fromFile": into(&s.FromFile, r.path)})
		r.external = append(r.external, externalSetting{s, v.Line})
	}
	return s
}

// fixedValue reads a setting, or a list or map that is itself the value.
func (r *reader) fixedValue(v value) Setting {
	for key := range v.pairs() {
		// Catch near misses too, so that a misspelt fromEnv or fromFile is not deployed as a map.
		if len(key.Value) > 5 && nearest(key.Value, []string{"fromEnv", "fromFile"}) != "" {
			return r.setting(v)
		}
	}
	if v.Kind == yaml.ScalarNode {
		return Setting{Text: r.text(v)}
	}
	return Setting{Text: program.NodeJSON(v.Node), Object: true}
}

// parameters reads a mapping whose keys are parameters, and normalizes them as in Field.Key.
func (r *reader) parameters(v value, read func(key string, line int, v value)) {
	lines := map[string]int{}
	for typed, member := range r.entries(v) {
		key, err := fieldKey("", typed.Value)
		if err != nil {
			r.errorf(typed, "%v", err)
			continue
		}
		if line, taken := lines[key]; taken {
			r.errorf(typed, "the parameter %s is already on line %d; keep one of them", key, line)
		}
		lines[key] = typed.Line
		read(key, typed.Line, member)
	}
}
