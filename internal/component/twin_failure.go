package component

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
)

var (
	// errorLine matches the line in which Node.js, Python and the compilers give the reason for a failure.
	errorLine = regexp.MustCompile(`(?i)(error|exception)( \[\w+\]| TS\d+)?: +\S`)
	// programError matches the failures that no config value can cause or cure.
	programError = regexp.MustCompile(`(?im)missing required configuration variable|unable to compile typescript|cannot find module|` +
		`ModuleNotFoundError|ImportError|NameError|ReferenceError|IndentationError|^\s*SyntaxError: ([^J\n]|J[^S])*$`)
	// wordWithDigit matches any piece of a placeholder, even a hashed or encoded one.
	wordWithDigit = regexp.MustCompile(`[\w:/@.+=%-]*\d[\w:/@.+=%-]*`)
)

// twinFailure is the output of a twin that has failed.
type twinFailure string

func (f twinFailure) Error() string { return string(f) }

// reason returns the line that most likely explains the failure, with anything like a placeholder hidden.
func (f twinFailure) reason() string {
	lines := lo.Compact(lo.Map(strings.Split(colors.Never.Colorize(string(f)), "\n"), func(line string, _ int) string { return strings.TrimSpace(line) }))
	named, _, _ := lo.FindLastIndexOf(lines, errorLine.MatchString)
	// A line that ends with a colon is a heading.
	first, _ := lo.Find(lines, func(line string) bool { return !strings.HasSuffix(line, ":") })
	return "it fails on a placeholder for that (" + wordWithDigit.ReplaceAllString(cmp.Or(named, first), run.UnknownText) + ")"
}

// isProgramError reports whether the program would fail the same way in the update, whatever its config.
func (f twinFailure) isProgramError() bool {
	return programError.MatchString(colors.Never.Colorize(string(f)))
}

// sharedLines keeps the lines of one twin's text that the other twin printed too, which therefore hold no placeholder.
func sharedLines(text string, others ...string) string {
	said := lo.Keyify(lo.FlatMap(others, func(other string, _ int) []string { return slices.Collect(strings.Lines(other)) }))
	return strings.Join(lo.Filter(slices.Collect(strings.Lines(text)), func(line string, _ int) bool { return lo.HasKey(said, line) }), "")
}
