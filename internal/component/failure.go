package component

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/samber/lo"
)

var (
	// errorLine is how Node.js, Python and the compilers start the line that says why.
	errorLine = regexp.MustCompile(`(?i)(error|exception)( \[\w+\]| TS\d+)?: +\S`)
	// ownFault matches the failures that no value of config can cause or cure.
	ownFault = regexp.MustCompile(`(?im)missing required configuration variable|unable to compile typescript|cannot find module|` +
		`ModuleNotFoundError|IndentationError|^\s*SyntaxError: ([^J\n]|J[^S])*$`)
)

// twinFailure is the output of a twin that has failed.
type twinFailure string

// Error keeps the line that is most likely to say why.
func (f twinFailure) Error() string {
	lines := lo.Compact(lo.Map(strings.Split(colors.Never.Colorize(string(f)), "\n"), func(line string, _ int) string { return strings.TrimSpace(line) }))
	named, _, _ := lo.FindLastIndexOf(lines, errorLine.MatchString)
	// A line that ends with a colon is a heading.
	first, _ := lo.Find(lines, func(line string) bool { return !strings.HasSuffix(line, ":") })
	return "it fails on a placeholder for that (" + cmp.Or(named, first) + ")"
}

// isOwnFault reports whether the program would fail the same in the update.
func (f twinFailure) isOwnFault() bool { return ownFault.MatchString(colors.Never.Colorize(string(f))) }
