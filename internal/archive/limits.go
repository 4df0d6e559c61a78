package archive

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
)

// BytesCeiling is the highest limit. It keeps sums and small multiples of one from overflowing.
const BytesCeiling = 1 << 56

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

	// BytesVariable names the environment variable that sets MaxBytes, if that is not STACKYARD_MAX_SOURCE_BYTES.
	BytesVariable string
}

// LimitsFromEnv gives 256 MiB and 50,000 entries, unless STACKYARD_MAX_SOURCE_BYTES or
// STACKYARD_MAX_SOURCE_ENTRIES says otherwise.
func LimitsFromEnv() (Limits, error) {
	var limits Limits
	if text := os.Getenv(envMaxBytes); text != "" {
		size, ok := ParseSize(text)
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
	return limits.WithDefaults(), nil
}

// WithDefaults fills in the zero fields.
func (l Limits) WithDefaults() Limits {
	if l.MaxBytes <= 0 {
		l.MaxBytes = maxBytesDefault
	}
	if l.MaxEntries <= 0 {
		l.MaxEntries = maxEntriesDefault
	}
	l.MaxBytes, l.MaxEntries = min(l.MaxBytes, BytesCeiling), min(l.MaxEntries, math.MaxInt32)
	return l
}

// Overhead is the room that a container format may take for names and headers.
func (l Limits) Overhead(perEntry int64) int64 { return 1<<20 + int64(l.MaxEntries)*perEntry }

// LimitError is the refusal of a source that is past a limit.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// ErrBytes returns the LimitError for a subject that is larger than MaxBytes.
func (l Limits) ErrBytes(subject string) error {
	return LimitError(fmt.Sprintf("%s is larger than the limit of %s; raise %s to allow it",
		subject, formatSize(l.MaxBytes), cmp.Or(l.BytesVariable, envMaxBytes)))
}

// ErrUnpackedBytes returns the LimitError for files whose total size is too large.
func (l Limits) ErrUnpackedBytes() error { return l.ErrBytes("its content") }

// ErrDownloadBytes returns the LimitError for a download that is too large.
func (l Limits) ErrDownloadBytes() error { return l.ErrBytes("its download") }

// ErrEntries returns the LimitError for too many entries.
func (l Limits) ErrEntries() error {
	return LimitError(fmt.Sprintf("it has more than the limit of %d entries; raise %s to allow it",
		l.MaxEntries, envMaxEntries))
}

// Budget is what is left of the limits.
type Budget struct {
	ctx     context.Context
	limits  Limits
	bytes   int64
	entries int
}

// NewBudget counts against limits until ctx ends.
func NewBudget(ctx context.Context, limits Limits) *Budget { return &Budget{ctx: ctx, limits: limits} }

// Count charges one entry of the given size to the limits.
func (b *Budget) Count(size int64) error {
	if err := b.ctx.Err(); err != nil {
		return err
	}
	if b.entries++; b.entries > b.limits.MaxEntries {
		return b.limits.ErrEntries()
	}
	if size < 0 || size > b.limits.MaxBytes-b.bytes {
		return b.limits.ErrUnpackedBytes()
	}
	b.bytes += size
	return nil
}

// ParseSize reads a positive size, such as 512MiB.
func ParseSize(text string) (int64, bool) {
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

// Cap gives a reader that fails with tooLarge once it has given more than size bytes, and stops when ctx ends.
func Cap(ctx context.Context, reader io.Reader, size int64, tooLarge error) io.Reader {
	return &cappedReader{ctx: ctx, reader: reader, remaining: size, tooLarge: tooLarge}
}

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
