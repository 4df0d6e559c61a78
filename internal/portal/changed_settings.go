package portal

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/program"
)

// variablesOf returns a digest of each of a target's plain variables.
// It leaves out secrets, since rotating a credential does not change what is deployed.
func variablesOf(target *catalog.Target) map[string]string {
	plain := lo.OmitBy(target.Env, func(_ string, setting catalog.Setting) bool { return setting.IsSecret() })
	return lo.MapValues(plain, func(setting catalog.Setting, _ string) string { return auth.Hash(setting.Text) })
}

// changedVariables names the target's variables that have changed since a run was previewed.
func (p *Portal) changedVariables(instance *store.Instance, target *catalog.Target, r *store.Run) ([]string, error) {
	var before map[string]string
	if err := p.open(instance, sealedSettings, r.Settings, &before); err != nil || before == nil {
		return nil, err
	}
	now := variablesOf(target)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(lo.Assign(before, now))), func(name string) bool { return before[name] == now[name] }), nil
}

// variablesSinceDeployed names the target's variables that have changed since the instance was deployed.
func (t *InstanceTx) variablesSinceDeployed() ([]string, error) {
	target := t.cat.Target(t.instance.Target)
	if target == nil || t.instance.DeployedRun == 0 {
		return nil, nil
	}
	deployed, err := t.run(t.instance.DeployedRun)
	if err != nil {
		return nil, err
	}
	return t.p.changedVariables(t.instance, target, deployed)
}

// changedSettings names the parameters and variables that deploying an instance again would change. It is nil if there are none.
func (p *Portal) changedSettings(ctx context.Context, reader store.Reader, cat *catalog.Catalog, i *store.Instance) ([]string, error) {
	target := cat.Target(i.Target)
	if target == nil || i.DeployedRun == 0 || i.DestroyedAt != 0 {
		return nil, nil
	}
	r, err := store.Get[store.Run](ctx, reader, i.DeployedRun)
	if err != nil {
		return nil, err
	}
	names, err := p.changedVariables(i, target, r)
	if err != nil {
		return nil, err
	}
	s, err := p.startingPointOf(ctx, reader, i, 0)
	if err != nil {
		return nil, err
	}
	form, _, err := p.formOf(ctx, reader, cat, i, s.base, s.releaseID)
	if err != nil {
		return nil, err
	}
	relinked, err := p.changedLinks(ctx, reader, form, s)
	if names = append(names, relinked...); err != nil {
		return nil, err
	}
	// An error here is a fixed value that cannot be read, which Health reports.
	if resolved, problems, err := form.Resolve(s.values, nil, nil); err == nil && len(problems) == 0 {
		names = append(names, differingKeys(s.values, resolved)...)
	} else {
		names = append(names, slices.Sorted(maps.Keys(problems))...)
	}
	if len(names) == 0 {
		return nil, nil
	}
	return lo.Uniq(names), nil
}

// changedLinks names the linked parameters whose link rules are gone, or now name another template or output.
// It also lets form accept the links whose outputs are empty.
func (p *Portal) changedLinks(ctx context.Context, reader store.Reader, form *catalog.Form, s startingPoint) (keys []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(s.links)) {
		producer, producerErr := store.Get[store.Instance](ctx, reader, s.links[key].ProducerID)
		contents, err := reader.StackContentsOf(ctx, s.links[key].ProducerID)
		if err := cmp.Or(producerErr, err); err != nil {
			return nil, err
		}
		field, _ := lo.Find(form.Fields, func(field catalog.Field) bool { return field.Key == key })
		if rule := field.Link; rule == nil || rule.Template != producer.Template || (rule.Output != s.links[key].Output && lo.HasKey(contents.Outputs, rule.Output)) {
			keys = append(keys, key)
		}
		if s.values[key].Text == "" {
			form.AllowEmpty(key)
		}
	}
	return keys, nil
}

func (t *InstanceTx) recomputeChangedSettings() (err error) {
	t.instance.ChangedSettings, err = t.p.changedSettings(t.ctx, t.tx.Reader, t.cat, t.instance)
	return err
}

// settingsDigest covers every part of the catalog that changedSettings reads.
func settingsDigest(cat *catalog.Catalog) string {
	var parts []any
	resolve := func(setting catalog.Setting, _ string) string {
		text, _ := setting.Resolve()
		return text
	}
	for _, target := range cat.Targets {
		parts = append(parts, target.Name, variablesOf(target), lo.MapValues(target.Parameters, resolve))
	}
	for _, template := range cat.Templates {
		fixed := lo.MapValues(template.Rules, func(rule catalog.Rule, key string) string { return resolve(lo.FromPtr(rule.Value), key) })
		parts = append(parts, template.Name, template.Rules, fixed)
	}
	return auth.Hash(program.JSONText(parts))
}

// recheckSettings updates every instance's ChangedSettings when the portal starts, and whenever the catalog's settings
// have changed.
func (p *Portal) recheckSettings(ctx context.Context) (failures error) {
	cat := p.Catalog()
	digest := settingsDigest(cat)
	if digest == p.checkedSettings {
		return nil
	}
	for filter := (store.InstanceFilter{Scope: auth.System.Scope()}); ; {
		instances, err := p.store.Instances(ctx, filter, model.MaxPageSize)
		if err != nil {
			return err
		} else if len(instances) == 0 {
			p.checkedSettings = digest
			return failures
		}
		for _, i := range instances {
			filter.AfterName, filter.AfterID = i.Name, i.ID
			changed, err := p.changedSettings(ctx, p.store.Reader, cat, &i)
			if err == nil && !slices.Equal(changed, i.ChangedSettings) {
				err = p.store.Write(ctx, func(tx *store.Tx) error { return p.Update(ctx, tx, i.ID, (*InstanceTx).recomputeChangedSettings) })
			}
			failures = cmp.Or(failures, err)
		}
	}
}
