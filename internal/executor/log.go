package executor

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// lineReader drops a line that a read error cuts short. Otherwise the fragment would become an event that the next
// reader of the log does not see.
type lineReader struct {
	lines *bufio.Reader
	rest  []byte
}

// WholeLines returns a reader that passes on only complete lines, for reading a runner's log while it grows.
func WholeLines(in io.Reader) io.Reader { return &lineReader{lines: bufio.NewReader(in)} }

func (r *lineReader) Read(buffer []byte) (int, error) {
	if len(r.rest) == 0 {
		line, err := r.lines.ReadBytes('\n')
		if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
			return 0, err
		}
		r.rest = line
	}
	n := copy(buffer, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

const (
	quotedLines     = 12
	quotedLineBytes = 2000
)

// Tail holds the last lines of a log, for a failure message to quote.
type Tail []string

// Add keeps an event if it is a line of text.
func (l *Tail) Add(event run.Event) {
	// Skip a long line instead of cutting it: a cut could leave part of a secret, which masking would miss.
	if event.Kind == run.Text && event.Text != "" && len(event.Text) <= quotedLineBytes {
		*l = append((*l)[max(0, len(*l)-quotedLines+1):], event.Text)
	}
}

// Quote returns the lines after a colon, to be appended to a message, or "" if there are none.
func (l Tail) Quote() string {
	if len(l) == 0 {
		return ""
	}
	return ":\n" + strings.Join(l, "\n")
}
