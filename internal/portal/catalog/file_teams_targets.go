package catalog

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

func (r *reader) team(name func(value) string) func(value) *Team {
	return func(v value) *Team {
		team := &Team{Members: map[string][]Right{}}
		v.called = "a team"
		r.object(v, keys{
			"name": into(&team.Name, name),
			"members": func(v value) {
				for _, m := range listOf(r, r.member)(v) {
					rights := slices.Concat(team.Members[m.entry], m.rights)
					team.Members[m.entry] = slices.DeleteFunc(slices.Clone(Rights), func(right Right) bool { return !slices.Contains(rights, right) })
				}
			},
			"quota": into(&team.Quota, r.quota),
		}, "name")
		return team
	}
}

func (r *reader) quota(v value) (quota Quota) {
	counts := func(kind string) func(value) map[string]int {
		return func(v value) map[string]int {
			found := map[string]int{}
			for name, count := range r.entries(v) {
				found[r.referenceTo(kind)(name)] = r.atLeast(0)(count)
			}
			return found
		}
	}
	if r.expect(v, v.isMapping(), "a mapping, such as {instances: 10}") {
		r.object(v, keys{
			"instances": func(v value) { quota.Instances = new(r.atLeast(0)(v)) },
			"targets":   into(&quota.Targets, counts(kindTarget)),
			"templates": into(&quota.Templates, counts(kindTemplate)),
		})
	}
	return quota
}

func (r *reader) target(name func(value) string) func(value) *Target {
	return func(v value) *Target {
		t := &Target{Env: map[string]Setting{}, Parameters: map[string]Setting{}}
		v.called = "a target"
		r.object(v, keys{
			"name":            into(&t.Name, name),
			"description":     into(&t.Description, r.text),
			"teams":           into(&t.Teams, nonEmptyListOf(r, r.referenceTo(kindTeam))),
			"backend":         into(&t.Backend, r.backend),
			"secretsProvider": into(&t.SecretsProvider, r.secretsProvider),
			"env": func(v value) {
				for name, setting := range r.entries(v) {
					t.Env[r.variable(name)] = r.setting(setting)
					r.warnOfClearSecret(name.Value, setting)
					r.warnOfPassword(setting)
				}
			},
			"parameters": func(v value) {
				r.parameters(v, func(key string, line int, v value) {
					r.references = append(r.references, reference{kindParameter, key, line})
					if wrapped, has := v.member("value"); has && len(v.Content) == 2 { // as in a template's rules
						v.Node = wrapped.Node
					}
					t.Parameters[key] = r.fixedValue(v)
					r.warnOfClearSecret(key, v)
				})
			},
			"policyPacks": into(&t.PolicyPacks, listOf(r, r.policyPack)),
			"approval":    into(&t.Approval, oneOf(r, Never, Always, Destructive)),
			"approvers":   into(&t.Approvers, listOf(r, r.groupOrPerson)),
			"protect":     into(&t.Protect, r.flag),
			"lifetime":    into(&t.Lifetime, r.lifetime),
			"driftCheck":  into(&t.DriftCheck, r.duration),
			"pod":         into(&t.Pod, r.pod),
		}, "name")
		if approvers, _ := v.member("approvers"); len(t.Approvers) > 0 {
			if t.Approval = cmp.Or(t.Approval, Destructive); t.Approval == Never {
				r.warnf(approvers, "the target %s has approvers, who are never asked; set `approval` to destructive or always", t.Name)
			}
		}
		t.Approval = cmp.Or(t.Approval, Never)
		return t
	}
}

func (r *reader) warnOfClearSecret(key string, v value) {
	if v.isScalar() && v.Value != "" && (looksSecret(key) || secrecy.IsVariable(key)) {
		r.warnf(v, "%s looks like a secret, and everyone who reads this file can see it; use {fromEnv: NAME} or {fromFile: PATH}", v.called)
	}
}

func (r *reader) backend(v value) *Setting {
	backend := r.setting(v)
	if !v.isScalar() || !r.expect(v, strings.Contains(backend.Text, "://"), "a URL, such as s3://bucket or file:///var/lib/state") {
		return &backend
	}
	r.warnOfPassword(v)
	dir, ok := strings.CutPrefix(backend.Text, "file://")
	if !ok || strings.HasPrefix(dir, "~") {
		return &backend
	}
	// Make the path absolute, since a runner has a working directory of its own.
	if !filepath.IsAbs(dir) {
		backend.Text = "file://" + filepath.ToSlash(filepath.Join(r.baseDir, dir))
	}
	if address, err := url.Parse(backend.Text); err == nil && !address.Query().Has("create_dir") {
		r.references = append(r.references, reference{kindPath, address.Path, v.Line})
	}
	return &backend
}

func (r *reader) secretsProvider(v value) string {
	r.expect(v, v.isScalar() && (v.Value == "default" || v.Value == "passphrase" || strings.Contains(v.Value, "://")),
		"a URL such as awskms://alias/name, or passphrase, or default; leave it out to give each stack a key of its own")
	return v.Value
}

func (r *reader) policyPack(v value) (pack PolicyPack) {
	path := func(v value) string {
		found := r.path(v)
		r.references = append(r.references, reference{kindPath, found, v.Line})
		return found
	}
	if v.isMapping() {
		r.object(v, keys{"path": into(&pack.Path, path), "config": into(&pack.Config, path)}, "path")
		return pack
	}
	return PolicyPack{Path: path(v)}
}

func (r *reader) lifetime(v value) *Lifetime {
	l, before := &Lifetime{}, len(r.findings)
	if v.isMapping() {
		r.object(v, keys{"default": into(&l.Default, r.duration), "max": into(&l.Max, r.duration), "warning": into(&l.Warning, r.duration)})
	} else {
		l.Default = r.duration(v)
	}
	l.Default = cmp.Or(l.Default, l.Max)
	l.Max, l.Warning = cmp.Or(l.Max, l.Default), cmp.Or(l.Warning, min(day, l.Default/4))
	switch {
	case len(r.findings) > before:
	case l.Default == 0:
		r.errorf(v, "`lifetime` has neither `default` nor `max`; add one")
	case l.Default > l.Max:
		r.errorf(v, "`lifetime` has a `default` above its `max`; lower it")
	case l.Warning > l.Max:
		r.errorf(v, "`lifetime` has a `warning` that is longer than an instance can live; shorten it")
	}
	return l
}

func (r *reader) pod(v value) (pod Pod) {
	r.object(v, keys{
		"image":              into(&pod.Image, r.word),
		"serviceAccountName": into(&pod.ServiceAccountName, r.word),
		"template": func(v value) {
			if r.expect(v, v.isMapping(), "a patch for the pod template, with `metadata` or `spec`") {
				pod.Template = json.RawMessage(program.NodeJSON(v.Node))
			}
		},
	})
	return pod
}

func (r *reader) webhook(name func(value) string) func(value) *Webhook {
	return func(v value) *Webhook {
		hook := &Webhook{}
		v.called = "a webhook"
		r.object(v, keys{
			"name": into(&hook.Name, name),
			"url": func(v value) {
				if hook.URL = r.setting(v); v.isScalar() {
					address, err := url.Parse(v.Value)
					r.expect(v, err == nil && address.Host != "" && (address.Scheme == "https" || address.Scheme == "http"), "an https:// or http:// URL")
				}
			},
			"secret": func(v value) {
				hook.Secret = r.filledSetting(v)
				r.warnOfClearSecret("secret", v)
			},
			"events": into(&hook.Events, nonEmptyListOf(r, oneOf(r, events...))),
			"format": into(&hook.Format, oneOf(r, FormatJSON, FormatSlack)),
		}, "name", "url")
		if _, has := v.member("secret"); !has && v.isMapping() && hook.Format != FormatSlack {
			r.errorf(v, "%s has no `secret` to sign its notices with; add it, or `format: slack`", v.called)
		}
		return hook
	}
}

func (r *reader) filledSetting(v value) Setting {
	if v.isScalar() {
		return Setting{Text: r.word(v)}
	}
	return r.setting(v)
}

func (r *reader) mirror(v value) *Mirror {
	mirror := &Mirror{Branch: "main", Folder: "."}
	r.object(v, keys{
		"repository": func(v value) {
			mirror.Repository = r.filledSetting(v)
			r.warnOfPassword(v)
			if text := mirror.Repository.Text; text != "" && !strings.Contains(text, ":") {
				mirror.Repository.Text = r.path(v)
			}
		},
		"branch": func(v value) {
			if mirror.Branch = r.word(v); mirror.Branch != "" {
				r.expect(v, plumbing.NewBranchReferenceName(v.Value).Validate() == nil, "the name of a git branch")
			}
		},
		"folder": func(v value) {
			mirror.Folder = path.Clean(r.word(v))
			r.expect(v, filepath.IsLocal(mirror.Folder) && !slices.Contains(strings.Split(strings.ToLower(mirror.Folder), "/"), ".git"),
				"a relative path that stays inside the repository")
		},
	}, "repository")
	return mirror
}
