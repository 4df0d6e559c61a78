package source

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"

	"github.com/stackyard-dev/stackyard/internal/cache"
)

const (
	maxBytesDefault   = 256 << 20
	maxEntriesDefault = 50_000

	envMaxBytes   = "STACKYARD_MAX_SOURCE_BYTES"
	envMaxEntries = "STACKYARD_MAX_SOURCE_ENTRIES"

	// bytesCeiling keeps sums and small multiples of a limit from overflowing.
	bytesCeiling = 1 << 56
)

var sizeUnits = []struct {
	name  string
	bytes int64
}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}}

// Limits bound what a fetched source may download and unpack to. A zero field means its default.
type Limits struct {
	// MaxBytes bounds both the download and the total size of the files.
	MaxBytes int64
	// MaxEntries bounds the number of files, folders and links.
	MaxEntries int

	bytesVariable string // what sets MaxBytes, if not the usual variable
}

// LimitsFromEnv gives 256 MiB and 50,000 entries, unless STACKYARD_MAX_SOURCE_BYTES or
// STACKYARD_MAX_SOURCE_ENTRIES says otherwise.
func LimitsFromEnv() (Limits, error) {
	var limits Limits
	if text := os.Getenv(envMaxBytes); text != "" {
		size, ok := parseSize(text)
		if !ok {
			return Limits{}, fmt.Errorf("%s is %q; set it to a positive size, such as 1048576 or 512MiB", envMaxBytes, text)
		}
		limits.MaxBytes = size
	}
	if text := os.Getenv(envMaxEntries); text != "" {
		count, err := strconv.Atoi(text)
		if err != nil || count <= 0 {
			return Limits{}, fmt.Errorf("%s is %q; set it to a positive whole number", envMaxEntries, text)
		}
		limits.MaxEntries = count
	}
	return limits.withDefaults(), nil
}

func (l Limits) withDefaults() Limits {
	if l.MaxBytes <= 0 {
		l.MaxBytes = maxBytesDefault
	}
	if l.MaxEntries <= 0 {
		l.MaxEntries = maxEntriesDefault
	}
	l.MaxBytes, l.MaxEntries = min(l.MaxBytes, bytesCeiling), min(l.MaxEntries, math.MaxInt32)
	return l
}

// overhead is the room that a container format may take for names and headers.
func (l Limits) overhead(perEntry int64) int64 { return 1<<20 + int64(l.MaxEntries)*perEntry }

// limitError is the refusal of a source that is past a limit.
type limitError string

func (e limitError) Error() string { return string(e) }

func (l Limits) errBytes(subject string) error {
	return limitError(fmt.Sprintf("%s is larger than the limit of %s; raise %s to allow it",
		subject, formatSize(l.MaxBytes), cmp.Or(l.bytesVariable, envMaxBytes)))
}

func (l Limits) errUnpackedBytes() error { return l.errBytes("its content") }

func (l Limits) errDownloadBytes() error { return l.errBytes("its download") }

func (l Limits) errEntries() error {
	return limitError(fmt.Sprintf("it has more than the limit of %d entries; raise %s to allow it",
		l.MaxEntries, envMaxEntries))
}

func parseSize(text string) (int64, bool) {
	size, err := cache.ParseSize(text)
	return size, err == nil && size > 0
}

func formatSize(size int64) string {
	for _, unit := range sizeUnits {
		if size%unit.bytes == 0 {
			return fmt.Sprintf("%d %s", size/unit.bytes, unit.name)
		}
	}
	return fmt.Sprintf("%d bytes", size)
}

// cappedReader fails with tooLarge once it has given more than remaining bytes, and stops when ctx ends.
type cappedReader struct {
	ctx       context.Context
	reader    io.Reader
	remaining int64
	tooLarge  error
}

func (c *cappedReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.reader.Read(p)
	if c.remaining -= int64(n); c.remaining < 0 {
		return 0, c.tooLarge
	}
	return n, err
}
