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

// outputs are an instance's outputs by name, converted to parameter values.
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

// lastGoodOutputs returns the outputs of the instance's last successful deployment.
func (p *Portal) lastGoodOutputs(instance *store.Instance, contents *store.StackContents) (good outputs, err error) {
	if len(contents.LastGood) > 0 {
		err = p.open(instance, sealedLastGood, contents.LastGood, &good)
		return good, err
	}
	var secrets map[string]any
	err = p.open(instance, sealedOutputs, contents.Secrets, &secrets)
	return outputsIn(contents.Outputs, secrets), err
}

func (t *InstanceTx) outputsOf(producer *store.Instance) (outputs, error) {
	contents, err := t.tx.StackContentsOf(t.ctx, producer.ID)
	if err != nil {
		return nil, err
	}
	return t.p.lastGoodOutputs(producer, contents)
}

func (t *InstanceTx) otherInstance(id string) (*store.Instance, error) {
	return store.Get[store.Instance](t.ctx, t.tx.Reader, id)
}

// resolvedLinks has a request's links with the outputs that they give. Each map is keyed by parameter.
type resolvedLinks struct {
	links    map[string]store.LinkedOutput
	values   map[string]run.Value
	problems catalog.Problems
	// named are the parameters that the request links, and dropped those that it unlinks.
	named, dropped []string
}

// resolveLinks applies a request's links to those of its starting point, and reads each link's output.
func (t *InstanceTx) resolveLinks(form *catalog.Form, s startingPoint, values model.Values, unset []string) (*resolvedLinks, error) {
	l := &resolvedLinks{links: map[string]store.LinkedOutput{}, values: map[string]run.Value{}, problems: catalog.Problems{}}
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
			producer, err = t.otherInstance(before.ProducerID)
		}
		if errors.Is(err, store.ErrNotFound) || (name != "" && err == nil && !producer.IsOpenTo(t.instance.Team)) {
			l.problems[field.Key], err = t.noSuchProducer(field, name)
		} else if err == nil && producer != nil {
			err = t.resolveLink(l, form, field, producer, s)
		}
		if err != nil {
			return nil, err
		}
		if deployed, has := s.base.Links[field.Key]; field.Locked && (has || s.values[field.Key].Text == "") && l.links[field.Key].ProducerID != deployed.ProducerID {
			l.problems[field.Key] = catalog.ImmutableMessage
		}
	}
	for key := range asked {
		l.problems[key] = "This version of the template has no linked parameter of this name."
	}
	return l, nil
}

// noSuchProducer words the problem of a link to an unknown instance.
// Another team's instance gets the same words, so that its existence stays hidden.
func (t *InstanceTx) noSuchProducer(field catalog.Field, name string) (string, error) {
	i := t.instance
	open, err := t.tx.Linkable(t.ctx, field.Link.Template, i.Target, i.Team)
	advice := fmt.Sprintf("Create an instance of %s first.", field.Link.Template)
	if len(open) > 0 {
		advice = "Choose one of " + suggest.Some(model.Map(open, func(other store.Instance) string { return other.Name }), maxNamesInMessage) + "."
	}
	return fmt.Sprintf("Team %s has no instance %q, and none is shared with it. %s", i.Team, name, advice), err
}

func (t *InstanceTx) resolveLink(l *resolvedLinks, form *catalog.Form, field catalog.Field, producer *store.Instance, s startingPoint) error {
	problem, err := t.whyNotLinkable(producer)
	given, isPreviewed := s.previewed[producer.ID]
	if !isPreviewed && err == nil {
		given, err = t.outputsOf(producer)
	}
	origin := store.LinkedOutput{ProducerID: producer.ID, Producer: producer.Name, Output: field.Link.Output, Fixed: field.Immutable}
	if before := s.links[field.Key]; before.ProducerID == producer.ID && !lo.HasKey(given, origin.Output) && lo.HasKey(given, before.Output) {
		// The catalog's rule names an output that the producer will have only after an upgrade, so keep the old one until then.
		origin.Output = before.Output
	}
	value, has := given[origin.Output]
	if field.Locked && s.base.Links[field.Key].ProducerID == producer.ID {
		value, has = s.values[field.Key], true
	}
	switch isEmpty := value.Text == "" && !value.Unknown; {
	case problem != "":
	case producer.Template != field.Link.Template:
		problem = fmt.Sprintf("%s is an instance of %s. Choose one of %s.", producer.Name, producer.Template, field.Link.Template)
	case !has:
		problem = fmt.Sprintf("%s, at version %s, has no output %s. Change its version, or choose another instance.", producer.Name, producer.Version, origin.Output)
	case isEmpty && !form.AllowEmpty(field.Key):
		problem = fmt.Sprintf("The output %s of %s is empty, and this needs a value.", origin.Output, producer.Name)
	}
	if l.links[field.Key], l.values[field.Key] = origin, value; problem != "" {
		l.problems[field.Key] = problem
	}
	return err
}

// whyNotLinkable says why the instance cannot link to a producer, or returns "".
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

// over returns kept without the dropped links, and with the linked outputs.
func (l *resolvedLinks) over(kept map[string]run.Value) map[string]run.Value {
	return lo.Assign(lo.OmitByKeys(kept, l.dropped), l.values)
}

// dropInapplicable drops the links of fields whose `when` conditions do not hold.
func (l *resolvedLinks) dropInapplicable(form *catalog.Form, config map[string]run.Value) {
	applying := catalog.ApplicableFields(form.Fields, func(field catalog.Field) string { return config[field.Key].Text })
	for _, field := range form.Fields {
		if slices.ContainsFunc(applying, func(other catalog.Field) bool { return other.Key == field.Key }) {
			continue
		}
		delete(l.links, field.Key)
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
		origin := revision.Links[key]
		if origin.Fixed && t.instance.Deployed != 0 {
			continue
		}
		producer, err := t.otherInstance(origin.ProducerID)
		if err != nil {
			return nil, err
		}
		given, err := t.outputsOf(producer)
		if err != nil {
			return nil, err
		}
		if value, has := given[origin.Output]; !has || value != linked[key] {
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

// deriveLinks stores which outputs the instance uses: those of its deployed revision, of a half-applied one, and of its
// confirmed open runs. shown is the deployed revision, or a draft's last, which the caller has already loaded.
func (t *InstanceTx) deriveLinks(shown *store.Revision, open []store.Run) (err error) {
	i := t.instance
	numbers := []int{i.Deployed, lo.Ternary(i.Attempted != 0, revisionOnStack(i), 0)}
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
		for key, origin := range revision.Links {
			uses = append(uses, store.NewLink(i.ID, key, origin))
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
		downstream, err := p.store.Downstream(ctx, self)
		if err := errors.Join(openErr, err); err != nil {
			return nil, err
		}
		all[field.Key] = lo.FilterMap(open, func(i store.Instance, _ int) (string, bool) {
			return i.Name, i.ID != self && i.Status != model.InstanceDestroying && !slices.ContainsFunc(downstream, func(other store.Instance) bool { return other.ID == i.ID })
		})
	}
	return all, nil
}

func producerNames(links map[string]store.LinkedOutput) map[string]string {
	return lo.MapValues(links, func(origin store.LinkedOutput, _ string) string { return origin.Producer })
}
