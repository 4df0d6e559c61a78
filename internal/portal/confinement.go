package portal

import (
	"maps"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
)

// HasTeams is false for a catalog whose only team is the one that stands in for none, so that only administrators use the portal.
func HasTeams(cat *catalog.Catalog) bool {
	return slices.ContainsFunc(cat.Teams, func(team *catalog.Team) bool { return team.Name != catalog.Default || len(team.Members) > 0 })
}

// reachOf sorts the paths of the catalog for a run on a target, of a template with these rules.
// Only the catalog can open a path to a runner. What someone typed into a form never does.
func reachOf(cat *catalog.Catalog, own *catalog.Target, rules map[string]catalog.Rule, defaultBackend string) executor.FileAccess {
	reach := executor.FileAccess{Own: map[string][]string{}, Foreign: secretFiles(cat, rules), Backends: []string{defaultBackend}, Shared: HasTeams(cat)}
	for key, rule := range rules {
		if _, fixed := own.Parameters[key]; fixed {
			continue
		}
		if reach.Own[key] = slices.Clone(rule.Choices); rule.Value != nil {
			reach.Own[key] = []string{textOf(*rule.Value)}
		} else if rule.Default != nil {
			reach.Own[key] = append(reach.Own[key], *rule.Default)
		}
	}
	for key, setting := range own.Parameters {
		reach.Own[key] = []string{textOf(setting)}
	}
	for _, target := range cat.Targets {
		if target.Backend != nil {
			reach.Backends = append(reach.Backends, textOf(*target.Backend))
		}
		if target.Name == own.Name {
			continue
		}
		for _, setting := range targetSettings(target) {
			reach.Foreign = append(reach.Foreign, textOf(setting))
		}
		for _, pack := range target.PolicyPacks {
			reach.Foreign = append(reach.Foreign, pack.Path, pack.Config)
		}
	}
	return reach
}

// secretFiles are those of every fromFile. The server reads them, and gives a runner only the text that it needs.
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

// textOf is empty for a setting that cannot be read, which stops only the runs that need it.
func textOf(setting catalog.Setting) string {
	text, _ := setting.Resolve()
	return text
}
