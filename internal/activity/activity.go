// Package activity tells the user what a run is busy with, once that has taken a few seconds.
// A process carries out one run at a time, so the package keeps one list for the whole process.
package activity

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// patience is how long an activity lasts before it is reported.
	patience = 2 * time.Second
	// reminder is the time between two reports of the same activity.
	reminder = 15 * time.Second
	tick     = 500 * time.Millisecond
)

type activity struct {
	text  string
	began time.Time
}

var (
	mu sync.Mutex
	// current is in the order of beginning.
	current  []*activity
	diverted func(line string) (shown bool)
)

// Begin records what the run does until end is called, which may happen more than once.
// The text is for the user, such as "Fetching the source".
func Begin(format string, args ...any) (end func()) {
	begun := &activity{text: fmt.Sprintf(format, args...), began: time.Now()}
	mu.Lock()
	defer mu.Unlock()
	current = append(current, begun)
	return sync.OnceFunc(func() {
		mu.Lock()
		defer mu.Unlock()
		current = slices.DeleteFunc(current, func(a *activity) bool { return a == begun })
	})
}

// Divert has Printer offer each line to a display that owns the terminal.
func Divert(display func(line string) (shown bool)) {
	mu.Lock()
	defer mu.Unlock()
	diverted = display
}

// Printer is a receiver for Report. It prints the lines that no display shows.
func Printer(printLine func(line string)) func(line string) {
	return func(line string) {
		mu.Lock()
		display := diverted
		mu.Unlock()
		if shown := display != nil && display(line); !shown && line != "" {
			printLine(line)
		}
	}
}

// Report gives receive a line about each slow activity, and "" when none is left, until stop returns.
func Report(receive func(line string)) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		var last string
		var lastTime time.Time
		for ticks := time.Tick(tick); ; {
			select {
			case <-stopping:
				return
			case <-ticks:
			}
			switch slow := newestSlow(); {
			case slow == nil && last != "":
				last = ""
				receive("")
			case slow != nil && (slow.text != last || time.Since(lastTime) >= reminder):
				last, lastTime = slow.text, time.Now()
				receive(fmt.Sprintf("%s (%s)", slow.text, time.Since(slow.began).Truncate(time.Second)))
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// newestSlow prefers the newest activity, since that is usually a part of the older ones and says more.
func newestSlow() *activity {
	mu.Lock()
	defer mu.Unlock()
	for _, a := range slices.Backward(current) {
		if time.Since(a.began) >= patience {
			return a
		}
	}
	return nil
}
