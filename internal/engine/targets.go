package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// checkTargets refuses a target, an exclusion or a replacement that matches nothing in the state or in the preview.
// Pulumi ignores a mistyped exclusion, and deletes the resource that was meant.
func (d *deployment) checkTargets() error {
	given := d.spec.Options
	if len(given.Targets) > 0 && len(given.Excludes) > 0 {
		return errors.New("exclusions have no effect beside targets: give only one kind")
	}
	for _, choice := range []struct {
		what     string
		patterns []string
	}{{"exclusion", given.Excludes}, {"target", given.Targets}, {"replacement", given.Replace}} {
		for _, pattern := range choice.patterns {
			known := slices.AppendSeq(slices.Collect(maps.Keys(parentsOf(d.stored))), maps.Keys(d.lastPreview.parents))
			if !slices.ContainsFunc(known, deploy.NewUrnTargets([]string{pattern}).Contains) {
				return fmt.Errorf("the %s %s matches no resource of %s, so nothing was done%s", choice.what, pattern, d.stack.Name, listNames(pattern, known))
			}
		}
	}
	return nil
}

// listNames suggests resources, at the end of an error about one that was not found.
func listNames(typed string, urns []resource.URN) string {
	var names []string
	for _, urn := range urns {
		if isDeclared(urn) {
			names = append(names, urn.Name())
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return ". Its resources are " + suggest.Among(typed[strings.LastIndex(typed, ":")+1:], slices.Compact(names))
}

// exclusions returns the Spec's exclusions, and everything inside an excluded component. The engine would spare only
// the component itself.
func (d *deployment) exclusions() []string {
	patterns := slices.Clone(d.spec.Options.Excludes)
	if len(patterns) == 0 {
		return nil
	}
	excluded, parents := deploy.NewUrnTargets(patterns), parentsOf(d.stored)
	for _, state := range d.stored.Resources {
		if !slices.ContainsFunc(parents.ancestors(state.URN), excluded.Contains) {
			continue
		}
		if patterns = append(patterns, string(state.URN)); component.IsScope(state.URN) {
			// This pattern also covers the resources that the sub-program has yet to create.
			patterns = append(patterns, strings.TrimSuffix(string(state.URN), resource.URNNameDelimiter+state.URN.Name())+"$**")
		}
	}
	return patterns
}
