package portalcmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
)

var colorCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// printable strips control characters from the portal's text, since other people wrote it and it could control the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if term.SteersTerminal(r) {
			return -1
		}
		return r
	}, colorCode.ReplaceAllString(text, ""))
}

type printableError struct{ error }

func (e printableError) Error() string { return printable(e.error.Error()) }
func (e printableError) Unwrap() error { return e.error }

// say prints a line for people.
func (c *portalCall) say(format string, args ...any) {
	_, _ = fmt.Fprintln(c.text, printable(fmt.Sprintf(format, args...)))
}

// writeJSON also escapes the control characters that JSON allows, which leaves the document's meaning as it is.
func writeJSON(out io.Writer, encoded string) error {
	var text strings.Builder
	for _, r := range encoded {
		if term.SteersTerminal(r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// printJSON prints a document under --json, and otherwise does nothing.
func (c *portalCall) printJSON(document any) error {
	if !c.json {
		return nil
	}
	var encoded strings.Builder
	if err := term.PrintJSON(&encoded, document); err != nil {
		return err
	}
	return writeJSON(c.stdout, encoded.String())
}

// printList prints items as JSON, or as a table. header has the columns' names, separated by spaces.
func printList[Item any](c *portalCall, items []Item, ifEmpty, header string, row func(Item) []string) error {
	if c.json {
		return c.printJSON(items)
	}
	var rows [][]string
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = cmp.Or(term.OneLine(cell), "-")
		}
		rows = append(rows, cells)
	}
	return term.PrintTable(c.text, ifEmpty, strings.Fields(header), rows)
}

// printPairs prints names and values, given in turn. It skips empty values.
func (c *portalCall) printPairs(indent string, pairs ...string) {
	table := tabwriter.NewWriter(c.text, 0, 0, 2, ' ', 0)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			_, _ = fmt.Fprintf(table, "%s%s:\t%s\n", indent, term.OneLine(pair[0]), term.OneLine(pair[1]))
		}
	}
	_ = table.Flush()
}

func printSection[Value any](c *portalCall, title string, values map[string]Value) {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, key, cmp.Or(term.ValueText(values[key]), `""`))
	}
	if len(pairs) > 0 {
		c.say("\n%s:", title)
		c.printPairs("  ", pairs...)
	}
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// ago returns "" for the zero time.
func ago(moment time.Time) string { return when(!moment.IsZero(), humanize.Time(moment)) }

// number returns "" for zero.
func number[N int | int64](n N) string { return when(n != 0, fmt.Sprint(n)) }

// formatCounts returns text such as "2 create, 1 update".
func formatCounts[K ~string](counts map[K]int) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[key], key))
	}
	return strings.Join(parts, ", ")
}

func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// printForm prints a form.
func (c *portalCall) printForm(fields []catalog.Field) error {
	return printList(c, fields, "It has no parameters.", "PARAMETER TYPE DEFAULT RULES DESCRIPTION", func(f catalog.Field) []string {
		rules := []string{when(f.Required, "required"), when(f.Secret, "secret"), when(len(f.Choices) > 0, "one of "+strings.Join(f.Choices, ", "))}
		if f.Min != nil {
			rules = append(rules, "at least "+humanize.Ftoa(*f.Min))
		}
		if f.Max != nil {
			rules = append(rules, "at most "+humanize.Ftoa(*f.Max))
		}
		rules = append(rules, when(f.Pattern != "", "matches "+f.Pattern), when(f.When != nil, "only when "+f.When.String()), when(f.Immutable, "immutable"))
		if f.Link != nil {
			rules = append(rules, "--link to the "+f.Link.Output+" of a "+f.Link.Template)
		}
		return []string{f.Key, f.Type, f.Default, joined("; ", rules...), strings.Join(strings.Fields(f.Description), " ")}
	})
}
