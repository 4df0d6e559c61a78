package term

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// FoundWords replace the names of actions in a report of drift.
var FoundWords = map[string]string{run.ActionUpdate: "changed", run.ActionDelete: "gone"}

// StepLines formats a run's steps and output changes. With asDrift, it words the steps as drift that was found.
func StepLines(steps []run.Step, outputs []run.Diff, asDrift bool) (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if len(steps) == 0 {
		say("  No resource changes%s.", lo.Ternary(len(outputs) > 0, ", but outputs change", ""))
	}
	signs := map[string]string{run.ActionCreate: "+", run.ActionUpdate: "~", run.ActionReplace: "!", run.ActionDelete: "!", run.ActionRisk: "!"}
	for _, step := range steps {
		action := step.Action
		if asDrift {
			action = cmp.Or(FoundWords[action], action)
		} else if step.Removes() {
			action = strings.ToUpper(action)
		}
		say("  %s %s %s (%s)", cmp.Or(signs[step.Action], "="), action, OneLine(step.Name), OneLine(step.Type))
		if step.Unpreviewed {
			say("      This program could not be previewed, so what changes inside it is not known yet.")
		} else if step.Action == run.ActionRisk {
			say("      Its program could not be previewed. Going ahead allows it to be replaced or deleted.")
		}
		for _, diff := range step.Diffs {
			say("      %s: %s -> %s%s", OneLine(diff.Path), diffValue(diff.Old), diffValue(diff.New), lo.Ternary(diff.Replaces, " (forces the replacement)", ""))
		}
	}
	for _, change := range outputs {
		say("  ~ output %s: %s -> %s", OneLine(change.Path), diffValue(change.Old), diffValue(change.New))
	}
	return lines
}

func diffValue(value *string) string {
	if value == nil {
		return "(none)"
	}
	return OneLine(*value)
}

// SteersTerminal reports whether a character could move the cursor, start an escape sequence or reorder a line.
func SteersTerminal(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// OneLine quotes text that has line breaks or control characters, so that it cannot forge a line of output.
func OneLine(text string) string {
	if strings.ContainsAny(text, "\n\t") || strings.ContainsFunc(text, SteersTerminal) {
		return strconv.Quote(text)
	}
	return text
}
