package portal

import (
	"maps"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
)

// HasTeams reports whether anyone but administrators can use the portal.
// It is false if the catalog has only the default team, with no members.
func HasTeams(cat *catalog.Catalog) bool {
	return slices.ContainsFunc(cat.Teams, func(team *catalog.Team) bool { return team.Name != catalog.Default || len(team.Members) > 0 })
}

// fileAccessOf says which of the paths in the catalog a runner on the target own may read, and which belong to other targets.
// Only the catalog can open a path to a runner: a value typed into a form never does.
func fileAccessOf(cat *catalog.Catalog, own *catalog.Target, rules map[string]catalog.Rule, defaultBackend string) executor.FileAccess {
	access := executor.FileAccess{Own: map[string][]string{}, Foreign: secretFiles(cat, rules), Backends: []string{defaultBackend}, Shared: HasTeams(cat)}
	for key, rule := range rules {
		if _, fixed := own.Parameters[key]; fixed {
			continue
		}
		if access.Own[key] = slices.Clone(rule.Choices); rule.Value != nil {
			access.Own[key] = []string{textOf(*rule.Value)}
		} else if rule.Default != nil {
			access.Own[key] = append(access.Own[key], *rule.Default)
		}
	}
	for key, setting := range own.Parameters {
		access.Own[key] = []string{textOf(setting)}
	}
	for _, target := range cat.Targets {
		if target.Backend != nil {
			access.Backends = append(access.Backends, textOf(*target.Backend))
		}
		if target.Name == own.Name {
			continue
		}
		for _, setting := range targetSettings(target) {
			access.Foreign = append(access.Foreign, textOf(setting))
		}
		for _, pack := range target.PolicyPacks {
			access.Foreign = append(access.Foreign, pack.Path, pack.Config)
		}
	}
	return access
}

// secretFiles lists every fromFile in the catalog.
// Runners must not read these: the server does, and passes on only the text that a run needs.
func secretFiles(cat *catalog.Catalog, rules map[string]catalog.Rule) (files []string) {
	var settings []catalog.Setting
	for _, target := range cat.Targets {
		if settings = append(settings, targetSettings(target)...); target.Backend != nil {
			settings = append(settings, *target.Backend)
		}
	}
	for _, webhook := range cat.Webhooks {
		settings = append(settings, webhook.URL, webhook.Secret)
	}
	if cat.Mirror != nil {
		settings = append(settings, cat.Mirror.Repository)
	}
	allRules := slices.Collect(maps.Values(rules))
	for _, template := range cat.Templates {
		allRules = slices.AppendSeq(allRules, maps.Values(template.Rules))
	}
	for _, rule := range allRules {
		if rule.Value != nil {
			settings = append(settings, *rule.Value)
		}
	}
	for _, setting := range settings {
		if setting.FromFile != "" {
			files = append(files, setting.FromFile)
		}
	}
	return files
}

func targetSettings(target *catalog.Target) []catalog.Setting {
	return slices.AppendSeq(slices.Collect(maps.Values(target.Env)), maps.Values(target.Parameters))
}

// textOf returns "" for a setting that cannot be read, so that a broken setting stops only the runs that need it.
func textOf(setting catalog.Setting) string {
	text, _ := setting.Resolve()
	return text
}
