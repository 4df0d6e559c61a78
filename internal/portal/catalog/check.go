package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// Check lints a catalog: its file, and then each template at the version that new instances get. Findings are in the
// order of their lines.
func Check(ctx context.Context, options Options) []Finding {
	text, findings := readText(options.File)
	if findings != nil {
		return findings
	}
	parsed, findings := parseFile(options.File, text)
	if parsed == nil {
		return findings
	}
	c := &checker{path: cmp.Or(options.File, builtInName), file: parsed, cache: &releaseCache{store: options.Sources, thorough: true}, findings: findings}
	published := make([][]*Template, len(parsed.entries))
	for i, e := range parsed.entries {
		bounded, cancel := context.WithTimeout(ctx, scanTimeout)
		published[i] = e.publish(c.cache.scan(bounded, e, nil))
		cancel()
	}
	kept := withoutShadowed(parsed.entries, published)
	for i, e := range parsed.entries {
		c.checkEntry(ctx, e, kept[i])
		for _, t := range published[i] {
			if !slices.Contains(kept[i], t) && find(parsed.entries, func(e *entry) bool { return e.Name == t.Name }) == nil {
				c.add(Warning, e.line, t.Name, "an earlier entry has a template of this name, which hides it; give it an entry with a `name` of its own")
			}
		}
	}
	c.checkGuardrails(slices.Concat(kept...))
	c.checkLinks()
	slices.SortStableFunc(c.findings, func(a, b Finding) int { return a.Line - b.Line })
	return c.findings
}

type checker struct {
	path     string
	file     *file
	cache    *releaseCache
	findings []Finding
	// declared are the parameter keys of every template that could be read.
	declared []string
	// latest has each template that could be read, at its latest version.
	latest []latestTemplate
}

func (c *checker) add(severity Severity, line int, template, format string, args ...any) {
	finding := Finding{Severity: severity, File: c.path, Line: line, Template: template, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(c.findings, finding) {
		c.findings = append(c.findings, finding)
	}
}

func (c *checker) checkEntry(ctx context.Context, e *entry, templates []*Template) {
	var declared []string
	unused, complete := maps.Clone(e.Rules), len(templates) > 0
	for _, t := range templates {
		found := c.readLatest(ctx, e, t)
		if found == nil {
			complete = false
			continue
		}
		for _, warning := range found.warnings {
			c.add(Warning, e.line, t.Name, "%s", warning)
		}
		for _, field := range found.Parameters {
			declared = append(declared, field.Key)
			maps.DeleteFunc(unused, func(typed string, _ Rule) bool { return isSameKey(field.Key, found.Project, typed) })
		}
		c.checkParameters(e, t, &found.Release)
		c.checkConditions(e, t, &found.Release)
		c.checkEnvironments(e, t)
		c.latest = append(c.latest, latestTemplate{e, t, found})
	}
	c.declared = append(c.declared, declared...)
	if len(templates) == 0 {
		c.add(Warning, e.line, "", "this entry publishes no template; check `source` and `exclude`")
	}
	// Warn of a git repository that is named as a folder, unless it is the catalog's own, where folders are usual.
	if root, _, _ := strings.Cut(e.origin.String(), "//"); e.origin.ref.Kind == source.Folder && isOtherRepository(root, c.path) {
		c.add(Warning, e.line, e.Name, "this is read as a plain folder; to offer the repository's tags as versions, write `source: file://%s`", e.origin)
	}
	if !complete {
		return
	}
	slices.Sort(declared)
	for _, key := range slices.Sorted(maps.Keys(unused)) {
		if unused[key].Value != nil && isNamespaced(key) {
			continue
		}
		// Only warn if an earlier version has the key, since the rule still applies to that version's instances.
		severity, subject := Error, "no version"
		if c.isInEarlierVersion(ctx, templates, key) {
			severity, subject = Warning, "only an earlier version"
		}
		c.add(severity, e.ruleLines[key], e.Name, "there is a rule for `%s`, which %s declares; %s", key, subject, suggestion(key, slices.Compact(slices.Clone(declared))))
	}
	for _, d := range e.deprecations {
		if !slices.ContainsFunc(templates, func(t *Template) bool { return len(d.covers(t)) > 0 }) {
			c.add(Warning, d.line, e.Name, "`%s` is deprecated, but there is no such version; check it, or remove it", d.name)
		}
	}
}

// checkEnvironments warns of ESC environments on a target that does not name Pulumi Cloud.
// It is only a warning, since the portal's default backend is not known here.
func (c *checker) checkEnvironments(e *entry, t *Template) {
	for _, target := range c.file.Targets {
		if len(t.Environments) == 0 || !t.RunsOn(target.Name) {
			continue
		}
		if target.Backend != nil {
			if backend, err := target.Backend.Resolve(); err != nil || strings.HasPrefix(backend, "http") {
				continue
			}
		}
		c.add(Warning, e.line, t.Name, "`environments` need Pulumi Cloud, which the target %s does not name as its `backend`", target.Name)
	}
}

func isOtherRepository(folder, catalogFile string) bool {
	_, err := os.Stat(filepath.Join(folder, ".git"))
	catalogFile, _ = filepath.Abs(catalogFile)
	return err == nil && !strings.HasPrefix(catalogFile, folder+string(filepath.Separator))
}

func isSameKey(key, project, typed string) bool {
	normalized, _ := fieldKey(project, typed)
	return normalized == key
}

func (c *checker) readLatest(ctx context.Context, e *entry, t *Template) *releaseInfo {
	if t.Problem != "" {
		c.add(Error, e.line, t.Name, "%s", t.Problem)
		return nil
	}
	version, ok := t.Latest()
	if !ok {
		c.add(Warning, e.line, t.Name, "every version is deprecated, so nobody can order it")
		version = t.Versions[0]
	}
	for _, v := range t.Unreadable {
		// An unreadable version that would be the latest is an error, to stop a pipeline.
		// It is only a warning once a good version has followed it.
		severity := Error
		if t.IsOlder(v.Name, version.Name) {
			severity = Warning
		}
		c.add(severity, e.line, t.Name, "version %s cannot be read, and is not offered: %s", v.Name, v.Problem)
	}
	found, failed := c.cache.read(ctx, t.origin, version.Revision)
	if failed != nil {
		c.add(Error, e.line, t.Name, "%v", failed)
	}
	return found
}

func (c *checker) isInEarlierVersion(ctx context.Context, templates []*Template, typed string) bool {
	for _, t := range templates {
		for _, v := range t.Versions[:min(len(t.Versions), maxCommits)] {
			found, _ := c.cache.read(ctx, t.origin, v.Revision)
			if found != nil && slices.ContainsFunc(found.Parameters, func(f Field) bool { return isSameKey(f.Key, found.Project, typed) }) {
				return true
			}
		}
	}
	return false
}

// checkParameters finds where the rules and the manifest do not agree.
func (c *checker) checkParameters(e *entry, t *Template, release *Release) {
	rules := normalizeKeys(release.Project, e.Rules)
	for _, declared := range release.Parameters {
		key, rule := declared.Key, rules[declared.Key]
		field, report := declared.withRule(rule), c.reporter(e, t, release, key)
		if rule.Type != "" && rule.Type != field.Type {
			report(Error, "is of type %s in the manifest, so it cannot be of type %s; remove the rule's `type`", declared.Type, rule.Type)
		}
		if (rule.Min != nil || rule.Max != nil) && !field.IsNumeric() {
			report(Error, "is of type %s, which has no range; remove `min` and `max`", field.Type)
		}
		for _, choice := range rule.Choices {
			if problem := field.check(choice); problem != "" {
				report(Error, "cannot be the choice `%s`: %s", choice, problem)
			}
		}
		if problem := field.check(field.Default); field.Default != "" && problem != "" && rule.Default != nil {
			report(Error, "cannot have the rule's default: %s", problem)
		} else if field.Default != "" && problem != "" && rule.Value == nil {
			report(Warning, "has a default in the manifest that breaks its rule, so the form requires it; give the rule a `default`")
		}
		if rule.Required != nil && !*rule.Required && field.Default == "" && declared.Required && !declared.takesEmptyText() {
			report(Error, "cannot be optional, since the program needs a value of type %s; give the rule a `default`", declared.Type)
		}
		inClear := rule.Default != nil || rule.Value != nil && !rule.Value.IsSecret()
		if field.Secret && inClear {
			report(Warning, "is secret, and everyone who reads this file can see its value; use `value: {fromEnv: NAME}`")
		}
		if !field.Secret && field.Type != program.TypeBoolean && looksSecret(key) && rule.Link == nil && (rule.Value == nil || inClear) {
			report(Warning, "looks like a secret, but is stored and shown in clear; give it the rule `secret: true`")
		}
		if rule.Value != nil && !rule.Value.IsSecret() {
			if problem := field.check(rule.Value.Text); problem != "" {
				report(Error, "cannot have its fixed value: %s", problem)
			}
		}
		for _, target := range c.file.Targets {
			// A target's value overrides the rules, so it need only fit the manifest.
			fixed, has := normalizeKeys(release.Project, target.Parameters)[key]
			if problem := declared.check(fixed.Text); has && !fixed.IsSecret() && !declared.Guessed && t.RunsOn(target.Name) && problem != "" {
				report(Error, "cannot have the value that the target %s gives it: %s", target.Name, problem)
			}
		}
	}
}

// checkGuardrails checks the references that parseFile cannot: those to templates, parameters, paths and environment variables.
func (c *checker) checkGuardrails(templates []*Template) {
	var names []string
	complete := true
	for _, t := range templates {
		names, complete = append(names, t.Name), complete && t.Problem == ""
	}
	slices.Sort(c.declared)
	c.declared = slices.Compact(c.declared)
	for _, ref := range c.file.references {
		switch name := ref.name; {
		case ref.kind == kindTemplate && complete && !slices.Contains(names, name):
			c.add(Error, ref.line, "", "there is no template named %s; %s", name, suggestion(name, names))
		case ref.kind == kindParameter && complete && !isNamespaced(name) && !slices.Contains(c.declared, name):
			c.add(Warning, ref.line, "", "no template declares the parameter `%s`, so it fixes nothing; %s", name, suggestion(name, c.declared))
		case ref.kind == kindPath:
			if _, err := os.Stat(name); err != nil {
				c.add(Warning, ref.line, "", "there is no %s here; the runners must have it", name)
			}
		}
	}
	// These are warnings, since a catalog is often checked far from its server.
	for _, setting := range c.file.external {
		if _, err := setting.Resolve(); err != nil {
			c.add(Warning, setting.line, "", "%v", err)
		}
	}
}
