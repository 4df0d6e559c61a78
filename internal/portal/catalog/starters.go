package catalog

import (
	"cmp"
	"embed"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	starterScheme = "builtin:"
	starterDir    = "starters"
)

var (
	//go:embed starters
	starters embed.FS
	//go:embed starters/catalog.yaml
	starterCatalog []byte
)

func starterNames() (names []string) {
	children, _ := starters.ReadDir(starterDir)
	for _, child := range children {
		if child.IsDir() {
			names = append(names, child.Name())
		}
	}
	return names
}

func isStarter(name string) bool { return slices.Contains(starterNames(), name) }

// inheritFromStarter fills in what an entry leaves out from the built-in catalog, whose rules a starter relies on.
func (e *entry) inheritFromStarter() {
	builtIn, _ := parseFile("", starterCatalog)
	starter := find(builtIn.entries, func(other *entry) bool { return other.origin.starter == e.origin.starter })
	if starter == nil {
		return
	}
	if e.Name = cmp.Or(e.Name, starter.Name); e.Tags == nil {
		e.Tags = starter.Tags
	}
	for key, rule := range starter.Rules {
		e.Rules[key] = e.Rules[key].over(rule)
	}
}

// over takes from base whatever the rule does not set.
func (r Rule) over(base Rule) Rule {
	r.Type, r.Label, r.Description = cmp.Or(r.Type, base.Type), cmp.Or(r.Label, base.Label), cmp.Or(r.Description, base.Description)
	r.Default, r.Required, r.Value = cmp.Or(r.Default, base.Default), cmp.Or(r.Required, base.Required), cmp.Or(r.Value, base.Value)
	r.Secret, r.Multiline = r.Secret || base.Secret, r.Multiline || base.Multiline
	r.Min, r.Max, r.Order = cmp.Or(r.Min, base.Min), cmp.Or(r.Max, base.Max), cmp.Or(r.Order, base.Order)
	if r.Immutable = r.Immutable || base.Immutable; r.Value == nil {
		r.Link = cmp.Or(r.Link, base.Link)
	}
	if r.When == nil && r.Value == nil {
		r.When = base.When
	}
	if r.Choices == nil {
		r.Choices = base.Choices
	}
	if r.Pattern == "" {
		r.Pattern, r.PatternMessage = base.Pattern, base.PatternMessage
	}
	return r
}

// defaultTarget is that of a catalog that names none. With the built-in catalog there is no file in which to give the
// Kubernetes starters a cluster, so they get the one that the server was started with, if any.
func defaultTarget(builtIn bool) *Target {
	target := &Target{Name: Default, Approval: Never, Env: map[string]Setting{}, Parameters: map[string]Setting{}}
	var files []string
	for _, file := range filepath.SplitList(os.Getenv("KUBECONFIG")) {
		if absolute, err := filepath.Abs(file); err == nil && file != "" {
			files = append(files, absolute)
		}
	}
	if builtIn && len(files) > 0 {
		target.Env["KUBECONFIG"] = Setting{Text: strings.Join(files, string(filepath.ListSeparator))}
	}
	return target
}
