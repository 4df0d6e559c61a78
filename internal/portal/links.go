package portal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// outputs are an instance's, as parameters take them.
type outputs map[string]run.Value

func outputsIn(plain, secrets map[string]any) outputs {
	all := outputs{}
	for name, output := range lo.Assign(plain, secrets) {
		var value run.Value
		_, value.Secret = secrets[name]
		if text, isText := output.(string); isText {
			value.Text = text
		} else if output != nil {
			value.Text = program.JSONText(output)
		}
		if value.Text == run.UnknownText || strings.Contains(value.Text, `"`+run.UnknownText+`"`) {
			value.Text, value.Unknown = "", true
		}
		all[name] = value
	}
	return all
}

// outputsHeld are those of the last deployment that succeeded.
func (p *Portal) outputsHeld(instance *store.Instance, holding *store.Holding) (good outputs, err error) {
	if len(holding.LastGood) > 0 {
		err = p.open(instance, sealedLastGood, holding.LastGood, &good)
		return good, err
	}
	var secrets map[string]any
	err = p.open(instance, sealedOutputs, holding.Secrets, &secrets)
	return outputsIn(holding.Outputs, secrets), err
}

func (t *InstanceTx) outputsOf(producer *store.Instance) (outputs, error) {
	holding, err := t.tx.HoldingOf(t.ctx, producer.ID)
	if err != nil {
		return nil, err
	}
	return t.p.outputsHeld(producer, holding)
}

func (t *InstanceTx) other(id string) (*store.Instance, error) {
	return store.Get[store.Instance](t.ctx, t.tx.Reader, id)
}

// linking is what a request's links come to. Each map is by parameter.
type linking struct {
	sources  map[string]store.Source
	values   map[string]run.Value
	problems catalog.Problems
	// named are those that the request itself gave, and dropped those that it took away.
	named, dropped []string
}

// readLinks lays a request's links over those of its start, and reads each one's output.
func (t *InstanceTx) readLinks(form *catalog.Form, s start, values model.Values, unset []string) (*linking, error) {
	l := &linking{sources: map[string]store.Source{}, values: map[string]run.Value{}, problems: catalog.Problems{}}
	asked := lo.MapKeys(values.Links, func(_, typed string) string { return form.Key(typed) })
	cleared := model.Map(slices.Concat(unset, lo.Keys(values.Parameters), lo.Keys(values.Secrets)), form.Key)
	for _, field := range lo.Filter(form.Fields, func(field catalog.Field, _ int) bool { return field.Link != nil }) {
		name, isAsked := asked[field.Key]
		delete(asked, field.Key)
		before, wasLinked := s.links[field.Key]
		var producer *store.Instance
		var err error
		switch name = strings.TrimSpace(name); {
		case name != "":
			l.named = append(l.named, field.Key)
			producer, err = t.tx.InstanceNamed(t.ctx, name)
		case isAsked || slices.Contains(cleared, field.Key):
			l.dropped = append(l.dropped, field.Key)
		case wasLinked:
			producer, err = t.other(before.ProducerID)
		}
		if errors.Is(err, store.ErrNotFound) || (name != "" && err == nil && !producer.IsOpenTo(t.instance.Team)) {
			l.problems[field.Key], err = t.noSuchProducer(field, name)
		} else if err == nil && producer != nil {
			err = t.link(l, form, field, producer, s)
		}
		if err != nil {
			return nil, err
		}
		if deployed, has := s.base.Links[field.Key]; field.Locked && (has || s.values[field.Key].Text == "") && l.sources[field.Key].ProducerID != deployed.ProducerID {
			l.problems[field.Key] = catalog.Immutable
		}
	}
	for key := range asked {
		l.problems[key] = "This version of the template has no linked parameter of this name."
	}
	return l, nil
}

// noSuchProducer says the same of another team's instance as of none.
func (t *InstanceTx) noSuchProducer(field catalog.Field, name string) (string, error) {
	i := t.instance
	open, err := t.tx.Linkable(t.ctx, field.Link.Template, i.Target, i.Team)
	advice := fmt.Sprintf("Create an instance of %s first.", field.Link.Template)
	if len(open) > 0 {
		advice = "Choose one of " + suggest.Some(model.Map(open, func(other store.Instance) string { return other.Name }), mostNamed) + "."
	}
	return fmt.Sprintf("Team %s has no instance %q, and none is shared with it. %s", i.Team, name, advice), err
}

func (t *InstanceTx) link(l *linking, form *catalog.Form, field catalog.Field, producer *store.Instance, s start) error {
	problem, err := t.whyNotLinkable(producer)
	given, isForeseen := s.foreseen[producer.ID]
	if !isForeseen && err == nil {
		given, err = t.outputsOf(producer)
	}
	source := store.Source{ProducerID: producer.ID, Producer: producer.Name, Output: field.Link.Output, Fixed: field.Immutable}
	if before := s.links[field.Key]; before.ProducerID == producer.ID && !lo.HasKey(given, source.Output) && lo.HasKey(given, before.Output) {
		// The rule names the output of a version that the producer has yet to take.
		source.Output = before.Output
	}
	value, has := given[source.Output]
	if field.Locked && s.base.Links[field.Key].ProducerID == producer.ID {
		value, has = s.values[field.Key], true
	}
	switch isEmpty := value.Text == "" && !value.Unknown; {
	case problem != "":
	case producer.Template != field.Link.Template:
		problem = fmt.Sprintf("%s is an instance of %s. Choose one of %s.", producer.Name, producer.Template, field.Link.Template)
	case !has:
		problem = fmt.Sprintf("%s, at version %s, has no output %s. Change its version, or choose another instance.", producer.Name, producer.Version, source.Output)
	case isEmpty && !form.AllowEmpty(field.Key):
		problem = fmt.Sprintf("The output %s of %s is empty, and this needs a value.", source.Output, producer.Name)
	}
	if l.sources[field.Key], l.values[field.Key] = source, value; problem != "" {
		l.problems[field.Key] = problem
	}
	return err
}

// whyNotLinkable is "" if the instance may use a producer.
func (t *InstanceTx) whyNotLinkable(producer *store.Instance) (string, error) {
	i := t.instance
	switch {
	case producer.ID == i.ID:
		return "An instance cannot use itself. Choose another.", nil
	case producer.DestroyedAt != 0:
		return producer.Name + " is gone. Choose another instance.", nil
	case !producer.IsOpenTo(i.Team):
		return fmt.Sprintf("%s is no longer shared with team %s. Choose another instance.", producer.Name, i.Team), nil
	case producer.Target != i.Target:
		return fmt.Sprintf("%s is on target %s. Choose an instance on %s.", producer.Name, producer.Target, i.Target), nil
	case producer.Deployed == 0:
		return producer.Name + " has not been deployed yet, so it has no outputs. Deploy it first.", nil
	}
	open, openErr := t.tx.OpenRuns(t.ctx, producer.ID)
	if r, isEnding := lo.Find(open, isDestroying); isEnding {
		return fmt.Sprintf("Run %d is to destroy %s. Cancel that, or choose another instance.", r.ID, producer.Name), nil
	}
	upstream, err := t.tx.Upstream(t.ctx, producer.ID)
	if slices.ContainsFunc(upstream, func(other store.Instance) bool { return other.ID == i.ID }) {
		return fmt.Sprintf("%s already depends on %s, so this would make a cycle. Choose another instance.", producer.Name, i.Name), nil
	}
	return "", errors.Join(openErr, err)
}

// over gives kept values with the outputs in place.
func (l *linking) over(kept map[string]run.Value) map[string]run.Value {
	return lo.Assign(lo.OmitByKeys(kept, l.dropped), l.values)
}

// keepApplying drops the links of fields whose conditions do not hold.
func (l *linking) keepApplying(form *catalog.Form, config map[string]run.Value) {
	applying := catalog.Applying(form.Fields, func(field catalog.Field) string { return config[field.Key].Text })
	for _, field := range form.Fields {
		if slices.ContainsFunc(applying, func(other catalog.Field) bool { return other.Key == field.Key }) {
			continue
		}
		delete(l.sources, field.Key)
		delete(l.values, field.Key)
		if slices.Contains(l.named, field.Key) {
			l.problems[field.Key] = field.When.Refusal()
		}
	}
}

// staleLinks names the linked parameters of a revision whose outputs have changed since it read them.
func (t *InstanceTx) staleLinks(revision *store.Revision) (keys []string, err error) {
	if len(revision.Links) == 0 {
		return nil, nil
	}
	var linked map[string]run.Value
	if err := t.p.open(t.instance, sealedLinked, revision.Linked, &linked); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(revision.Links)) {
		source := revision.Links[key]
		if source.Fixed && t.instance.Deployed != 0 {
			continue
		}
		producer, err := t.other(source.ProducerID)
		if err != nil {
			return nil, err
		}
		given, err := t.outputsOf(producer)
		if err != nil {
			return nil, err
		}
		if value, has := given[source.Output]; !has || value != linked[key] {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// hasStaleLinks reports whether a deployment has been previewed with an output that has since changed.
func (t *InstanceTx) hasStaleLinks(r *store.Run) (bool, error) {
	if r.Kind != model.KindDeploy {
		return false, nil
	}
	revision, err := t.revision(r.Revision)
	if err != nil {
		return false, err
	}
	stale, err := t.staleLinks(revision)
	return len(stale) > 0, err
}

// deriveLinks records what the instance uses: in what is deployed, in what is half deployed, and in what is on its way.
// shown is the revision that is deployed, or a draft's last.
func (t *InstanceTx) deriveLinks(shown *store.Revision, open []store.Run) (err error) {
	i := t.instance
	numbers := []int{i.Deployed, lo.Ternary(i.Attempted != 0, onStack(i), 0)}
	for _, r := range open {
		if r.Kind == model.KindDeploy && r.Confirmed {
			numbers = append(numbers, r.Revision)
		}
	}
	var uses []store.Link
	for _, number := range lo.Uniq(numbers) {
		revision := shown
		if number == 0 || i.DestroyedAt != 0 {
			continue
		} else if number != shown.Number {
			if revision, err = t.revision(number); err != nil {
				return err
			}
		}
		for key, source := range revision.Links {
			uses = append(uses, store.NewLink(i.ID, key, source))
		}
	}
	slices.SortFunc(uses, func(a, b store.Link) int { return strings.Compare(a.ID, b.ID) })
	if uses = slices.Compact(uses); slices.Equal(uses, i.Uses) {
		return nil
	}
	i.Uses = uses
	return t.tx.SetLinks(t.ctx, i.ID, uses)
}

// linkable lists what each linked field can be given, for a team on a target. self is the consumer's ID, if it has one yet.
func (p *Portal) linkable(ctx context.Context, fields []catalog.Field, team, target, self string) (model.Linkable, error) {
	all := model.Linkable{}
	for _, field := range fields {
		if field.Link == nil {
			continue
		}
		open, openErr := p.store.Linkable(ctx, field.Link.Template, target, team)
		below, err := p.store.Downstream(ctx, self)
		if err := errors.Join(openErr, err); err != nil {
			return nil, err
		}
		all[field.Key] = lo.FilterMap(open, func(i store.Instance, _ int) (string, bool) {
			return i.Name, i.ID != self && i.Status != model.InstanceDestroying && !slices.ContainsFunc(below, func(other store.Instance) bool { return other.ID == i.ID })
		})
	}
	return all, nil
}

func producerNames(links map[string]store.Source) map[string]string {
	return lo.MapValues(links, func(source store.Source, _ string) string { return source.Producer })
}
