// Package bench_test measures the speed targets. `make bench` runs it, and docs/performance.md has the method.
package bench_test

import (
	"cmp"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/state/statetest"
)

const resourcesDefault = 500

var (
	chosenRows = flag.String("rows", "", "the rows to measure, separated by commas (default: all)")
	rounds     = flag.Int("rounds", 0, "runs of each side (default: the row's own number)")
	resources  = flag.Int("resources", resourcesDefault, "the size of the stack in the rows that are about size")
	upFlags    = flag.String("up-flags", "", "more flags for both sides")
)

// row is one target: a quantity of a subject over that of a baseline.
type row struct {
	name string
	// compares is wall if it is not set.
	compares *quantity
	rounds   int
	maxRatio float64
	// maxBytes, if set, bounds the subject's memory.
	maxBytes int64
	// sized is set if the target holds only for the default number of resources.
	sized   bool
	prepare func(*testing.B) contest
}

// contest is two ways to do some work. Each call of either does it once.
type contest struct {
	work, against     string
	subject, baseline func() sample
}

var rows = []row{
	{name: "create", rounds: 3, maxRatio: 1.0 / 25, sized: true, prepare: createOnFiles},
	{name: "s3", rounds: 3, maxRatio: 1.0 / 10, sized: true, prepare: createOnS3},
	{name: "scale", rounds: 3, maxRatio: 12, maxBytes: 500 << 20, sized: true, prepare: createTenTimesMore},
	{name: "large", rounds: 3, maxRatio: 12, sized: true, prepare: createManyMore},
	{name: "history", rounds: 11, maxRatio: 1.2, sized: true, prepare: updateAfterMany("a folder", folder)},
	{name: "history-s3", rounds: 11, maxRatio: 1.2, sized: true, prepare: updateAfterMany("S3", statetest.S3)},
	{name: "history-postgres", rounds: 11, maxRatio: 1.2, sized: true, prepare: updateAfterMany("PostgreSQL", statetest.Postgres)},
	{name: "checkpoints", rounds: 5, maxRatio: 1.2, sized: true, prepare: createDurably},
	{name: "large-state", compares: memory, rounds: 3, maxRatio: 6, sized: true, prepare: changeLargeState},
	{name: "second-instance", rounds: 5, maxRatio: 2, prepare: previewAnotherQueue},
	{name: "no-change", rounds: 11, maxRatio: 0.5, prepare: changeNothing("a chosen passphrase", "benchmark")},
	{name: "no-change-generated", rounds: 11, maxRatio: 0.5, prepare: changeNothing("a generated passphrase", rand.Text()+rand.Text())},
	{name: "typescript", rounds: 5, maxRatio: 1.2, prepare: rerunTemplate("typescript", "TypeScript")},
	{name: "python", rounds: 5, maxRatio: 1.2, prepare: rerunTemplate("python", "Python")},
	{name: "go", rounds: 5, maxRatio: 1.2, prepare: rerunTemplate("go", "Go")},
	{name: "sub-programs", rounds: 5, maxRatio: 2, sized: true, prepare: splitIntoPrograms},
	{name: "sub-programs-typescript", compares: cpu, rounds: 3, maxRatio: 8, maxBytes: 2e9, prepare: repeatTypeScript},
}

func BenchmarkTargets(b *testing.B) {
	require.True(b, *resources > 0 && *resources%programSize == 0, "RESOURCES must be a positive multiple of %d", programSize)
	require.GreaterOrEqual(b, *rounds, 0, "ROUNDS cannot be negative")
	table := []string{"| Work | Stackyard | Against | Its figure | Ratio | Target | CPU ratio | Rounds |", "|---|---|---|---|---|---|---|---|"}
	loadBefore := loadAverage()
	for _, row := range pickRows(b) {
		b.Run(row.name, func(b *testing.B) { table = append(table, row.measure(b)) })
	}
	fmt.Printf("\n%s\n\n%d cores; load average %s before and %s after; `up --yes %s`\n\n", strings.Join(table, "\n"),
		runtime.NumCPU(), loadBefore, loadAverage(), strings.Join(sharedFlags(), " "))
}

func pickRows(b *testing.B) []row {
	if *chosenRows == "" {
		return rows
	}
	var names []string
	for _, row := range rows {
		names = append(names, row.name)
	}
	var picked []row
	for name := range strings.SplitSeq(*chosenRows, ",") {
		i := slices.Index(names, strings.TrimSpace(name))
		require.NotEqual(b, -1, i, "there is no row %q: ROWS takes %s", name, strings.Join(names, ", "))
		picked = append(picked, rows[i])
	}
	return picked
}

// measure returns a line of the table. The sides take turns, and also in going first, so that drift favours neither.
func (r row) measure(b *testing.B) string {
	c := r.prepare(b)
	var subject, baseline samples
	for round := range cmp.Or(*rounds, r.rounds) {
		if round%2 == 0 {
			subject = append(subject, c.subject())
		}
		baseline = append(baseline, c.baseline())
		if round%2 == 1 {
			subject = append(subject, c.subject())
		}
	}
	compared := cmp.Or(r.compares, wall)
	ratio := subject.median(compared) / baseline.median(compared)
	b.ReportMetric(ratio, "ratio")
	b.ReportMetric(0, "ns/op")
	ours, target, met := subject.describe(compared), fmt.Sprintf("at most %g", r.maxRatio), ratio <= r.maxRatio
	if r.maxBytes > 0 {
		peak := slices.MaxFunc(subject, func(a, b sample) int { return cmp.Compare(a.peakBytes, b.peakBytes) }).peakBytes
		ours += fmt.Sprintf(", %d MiB", peak>>20)
		target, met = target+fmt.Sprintf(", under %d MiB", r.maxBytes>>20), met && peak < r.maxBytes
	}
	switch {
	case r.sized && *resources != resourcesDefault:
		target = "none at this size"
	case met:
		target += ": met"
	default:
		target += ": **missed**"
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %.3g | %s | %s | %d |", c.work, ours, c.against, baseline.describe(compared), ratio, target,
		lo.Ternary(baseline.median(cpu) > 0, fmt.Sprintf("%.3g", subject.median(cpu)/baseline.median(cpu)), ""), len(subject))
}

// sample is one run of a command, with the processes that it started.
type sample struct {
	wall, cpu time.Duration
	peakBytes int64
	output    string
}

// quantity is something that a sample measures.
type quantity struct {
	of   func(sample) float64
	unit string
}

var (
	wall   = &quantity{func(s sample) float64 { return s.wall.Seconds() }, "s"}
	cpu    = &quantity{func(s sample) float64 { return s.cpu.Seconds() }, "s of CPU"}
	memory = &quantity{func(s sample) float64 { return float64(s.peakBytes) / (1 << 20) }, "MiB"}
)

type samples []sample

func (s samples) sorted(q *quantity) []float64 {
	return slices.Sorted(slices.Values(lo.Map(s, func(one sample, _ int) float64 { return q.of(one) })))
}

func (s samples) median(q *quantity) float64 {
	values := s.sorted(q)
	return (values[(len(s)-1)/2] + values[len(s)/2]) / 2
}

func (s samples) describe(q *quantity) string {
	values := s.sorted(q)
	return fmt.Sprintf("%.2f %s (%.2f to %.2f)", s.median(q), q.unit, values[0], values[len(s)-1])
}

func loadAverage() string {
	content, _ := os.ReadFile("/proc/loadavg")
	average, _, _ := strings.Cut(string(content), " ")
	return cmp.Or(average, "unknown")
}
