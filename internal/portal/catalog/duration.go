package catalog

import (
	"fmt"
	"regexp"
	"time"
)

const day = 24 * time.Hour

var daysPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

// ParseDuration parses a duration that is not negative, in Go's syntax with optional days in front: 90m, 7d, 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	// Parse the days as hours and scale them, so that time.ParseDuration handles fractions and overflow.
	days, rest := "0h", text
	if match := daysPattern.FindStringSubmatch(text); match != nil {
		if days, rest = match[1]+"h", match[2]; rest == "" {
			rest = "0"
		}
	}
	scaled, daysErr := time.ParseDuration(days)
	length, err := time.ParseDuration(rest)
	const longest = 100 * 365 * day
	switch {
	case daysErr != nil || err != nil || length < 0:
		return 0, fmt.Errorf("%.40q is not a length of time; write one such as 30m, 12h or 7d", text)
	case scaled > longest/24 || length > longest:
		return 0, fmt.Errorf("%.40q is more than 100 years; write a shorter time", text)
	}
	return scaled*24 + length, nil
}
