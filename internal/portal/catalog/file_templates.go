package catalog

import (
	"path"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// entry is an item of `templates`. It is one template or, if it has no Name, all those that its source holds.
type entry struct {
	// Template has what the file says. Its tagPrefix is used only if hasTagPrefix.
	Template
	hasTagPrefix bool
	exclude      []string
	deprecations []deprecation

	line      int
	ruleLines map[string]int
	// identity is the same for entries that find the same programs and versions. It may hold credentials.
	identity string
}

func (r *reader) entry(name func(value) string, builtIn bool) func(value) *entry {
	return func(v value) *entry {
		e := &entry{Template: Template{Rules: map[string]Rule{}}, line: v.Line, ruleLines: map[string]int{}}
		v.called = "a template"
		r.object(v, keys{
			"name":         into(&e.Name, name),
			"source":       into(&e.origin, r.origin),
			"title":        into(&e.Title, r.text),
			"description":  into(&e.Description, r.text),
			"tags":         into(&e.Tags, listOf(r, r.word)),
			"teams":        into(&e.Teams, nonEmptyListOf(r, r.referenceTo(kindTeam))),
			"targets":      into(&e.Targets, nonEmptyListOf(r, r.referenceTo(kindTarget))),
			"environments": into(&e.Environments, listOf(r, r.word)),
			"exclude":      into(&e.exclude, listOf(r, r.glob)),
			"include":      into(&e.Include, listOf(r, r.includedPath)),
			"tagPrefix":    func(v value) { e.tagPrefix, e.hasTagPrefix = r.text(v), true },
			"deprecated":   into(&e.deprecations, r.deprecations),
			"parameters": func(v value) {
				r.parameters(v, func(key string, line int, v value) { e.Rules[key], e.ruleLines[key] = r.rule(v), line })
			},
		}, "source")

		typed, _ := v.member("source")
		prefix, _ := v.member("tagPrefix")
		e.identity = strings.Join(append([]string{e.Name, typed.Value, prefix.Tag, prefix.Value}, e.exclude...), "\x00")
		if kind := e.origin.ref.Kind; e.hasTagPrefix && kind != source.Git && (kind != "" || e.origin.starter != "") {
			r.errorf(prefix, "`tagPrefix` is for a git source; remove it, or spell a local repository as file:///path")
		}
		if exclude, has := v.member("exclude"); has && e.Name != "" {
			r.errorf(exclude, "`exclude` is for a repository of templates, and `name` for a single one; keep one of them")
		}
		if e.origin.starter != "" && !builtIn {
			unnamed := e.Name == ""
			if e.inheritFromStarter(); unnamed && e.Name != "" {
				inherited := *typed.Node
				inherited.Value, typed.Node = e.Name, &inherited
				name(typed)
			}
		}
		return e
	}
}

func (r *reader) origin(v value) origin {
	text := r.word(v)
	if name, ok := strings.CutPrefix(text, starterScheme); ok {
		if !isStarter(name) {
			r.errorf(v, "there is no built-in starter named %.80q; %s", name, suggestion(name, starterNames()))
		}
		return origin{starter: name}
	}
	if text == "" {
		return origin{}
	}
	ref, err := source.ParseRooted(text, r.baseDir)
	if err != nil {
		r.errorf(v, "%v", err)
		return origin{}
	}
	r.warnOfPassword(v)
	return origin{ref: ref}
}

func (r *reader) warnOfPassword(v value) {
	if secrecy.HasCredentials(v.Value) {
		r.warnf(v, "%s holds a password, which everyone who reads this file can see; give it to the server in another way", v.called)
	}
}

func (r *reader) glob(v value) string {
	_, err := path.Match(r.word(v), "")
	r.expect(v, err == nil, "a folder's name, or a pattern such as test-*")
	return v.Value
}

// includedPath reads an item of `include`. It cannot check that ".." stays inside the source, since that depends on the
// template's folder, which the entry may not name.
func (r *reader) includedPath(v value) string {
	pattern := r.word(v)
	_, err := path.Match(pattern, "")
	switch {
	case path.IsAbs(pattern) || strings.Contains(pattern, `\`):
		r.errorf(v, "%s must be relative to the template's folder, with forward slashes, such as ../shared", v.called)
	case err != nil:
		r.errorf(v, "%s must be a path, or a pattern such as ../scripts/*.sh; check its brackets", v.called)
	case strings.Contains(pattern, "**"):
		r.errorf(v, "%s has `**`, which is not supported; name the folder, which is included whole", v.called)
	}
	return path.Clean(pattern)
}

var rangePattern = regexp.MustCompile(`^[<>=~^*]|\.[x*]$| `)

// deprecations reads a list of versions, or a mapping from each to its notice.
func (r *reader) deprecations(v value) (all []deprecation) {
	read := func(v value) deprecation {
		d := deprecation{name: r.word(v), line: v.Line}
		if rangePattern.MatchString(d.name) {
			var err error
			if d.within, err = semver.NewConstraint(d.name); err != nil {
				r.errorf(v, "%.80q is not a range of versions; write one such as \"<2.0.0\" or 1.x", d.name)
				return d
			}
			d.within.IncludePrerelease = true
		}
		return d
	}
	if !v.isMapping() {
		return listOf(r, read)(v)
	}
	for name, notice := range v.pairs() {
		d := read(name)
		d.notice = r.text(notice)
		all = append(all, d)
	}
	return all
}
