package activity_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/activity"
)

// reported runs work on a fake clock.
func reported(t *testing.T, work func()) (printed, published []string) {
	synctest.Test(t, func(*testing.T) {
		defer activity.Report(func(line string) {
			published = append(published, line)
			activity.Printer(func(line string) { printed = append(printed, line) })(line)
		})()
		work()
		time.Sleep(time.Minute)
	})
	return printed, published
}

func busy(text string, duration time.Duration) {
	defer activity.Begin("%s", text)()
	time.Sleep(duration)
}

func TestQuickWorkIsNotReported(t *testing.T) {
	printed, published := reported(t, func() {
		for range 10 {
			busy("Reading", 1900*time.Millisecond)
		}
	})
	assert.Empty(t, printed)
	assert.Empty(t, published)
}

func TestSlowWorkIsReportedByItsInnermostPartUntilItEnds(t *testing.T) {
	printed, published := reported(t, func() {
		defer activity.Begin("Installing")()
		time.Sleep(3200 * time.Millisecond)
		busy("Loading the schema of aws", 20*time.Second)
		time.Sleep(time.Second)
	})
	lines := []string{"Installing (2s)", "Loading the schema of aws (2s)", "Loading the schema of aws (17s)", "Installing (23s)"}
	assert.Equal(t, lines, printed)
	assert.Equal(t, append(lines, ""), published)
}

func TestALineIsPrintedOnlyIfTheDisplayDoesNotShowIt(t *testing.T) {
	activity.Divert(func(line string) bool { return line == "Starting (2s)" })
	defer activity.Divert(nil)
	printed, _ := reported(t, func() {
		busy("Starting", 3*time.Second)
		busy("Saving", 3*time.Second)
	})
	assert.Equal(t, []string{"Saving (2s)"}, printed)
}
