package promises_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A surface is all that one kind of caller can see: a shape for each command, flag, route, field or name.
type surface map[string]shape

// A shape holds what a caller may rely on. Each field can change in one direction, or in none.
type shape struct {
	// Is cannot change.
	Is string `json:"is,omitempty"`
	// Takes and Choices are an input's types and values. They can grow, and empty means any.
	Takes   []string `json:"takes,omitempty"`
	Choices []string `json:"choices,omitempty"`
	// Needs is what a caller must give. It can shrink.
	Needs []string `json:"needs,omitempty"`
	// Limits are an input's bounds. They can loosen or go.
	Limits map[string]any `json:"limits,omitempty"`
	// Gives is an output's types. It can shrink, and empty means any.
	Gives []string `json:"gives,omitempty"`
	// Has is what an output always holds. It can grow.
	Has []string `json:"has,omitempty"`
}

// brokenBy says how a caller who relied on the shape could fail now.
func (was shape) brokenBy(now shape) (faults []string) {
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	if was.Is != now.Is {
		fault("was %q, and is now %q", was.Is, now.Is)
	}
	if !covers(now.Takes, was.Takes) {
		fault("now takes only %v", now.Takes)
	}
	if !covers(now.Choices, was.Choices) {
		fault("now allows only %v", now.Choices)
	}
	if added := without(now.Needs, was.Needs); len(added) > 0 {
		fault("now needs %v", added)
	}
	for _, name := range slices.Sorted(maps.Keys(now.Limits)) {
		if !isAsLoose(name, now.Limits[name], was.Limits[name]) {
			fault("has a tighter %s: %v", name, now.Limits[name])
		}
	}
	if !covers(was.Gives, now.Gives) {
		fault("gave %v, and now gives %v", was.Gives, now.Gives)
	}
	if lost := without(was.Has, now.Has); len(lost) > 0 {
		fault("may now lack %v", lost)
	}
	return faults
}

// covers takes an empty set to hold everything.
func covers(wide, narrow []string) bool {
	return len(wide) == 0 || len(narrow) > 0 && len(without(narrow, wide)) == 0
}

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

func isAsLoose(limit string, now, was any) bool {
	nowBound, isNumber := now.(float64)
	wasBound, wasNumber := was.(float64)
	switch {
	case !isNumber || !wasNumber:
		return fmt.Sprint(now) == fmt.Sprint(was)
	case strings.Contains(strings.ToLower(limit), "min"):
		return nowBound <= wasBound
	}
	return nowBound >= wasBound
}
