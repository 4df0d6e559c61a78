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
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

const adviceUnprotect = "Someone with the right to destroy must lift the protection first."

func isProtected(cat *catalog.Catalog, i store.InstanceRow) bool {
	target := cat.Target(i.Target)
	return i.DestroyedAt == 0 && (i.Protection == store.Protected || (i.Protection == "" && target != nil && target.Protect))
}

// IsProtected reports whether nothing of the instance may be removed.
func (t *InstanceTx) IsProtected() bool { return isProtected(t.cat, t.instance.InstanceRow) }

// Protect has the portal refuse an instance's destroy, its expiry, and any run that replaces or deletes.
func (p *Portal) Protect(ctx context.Context, caller *auth.Caller, name string) error {
	return p.updateNamed(ctx, caller, name, catalog.Edit, func(t *InstanceTx) error {
		open, err := t.OpenChanges()
		if err != nil || t.instance.Protection == store.Protected {
			return err
		}
		if r, isApplying := lo.Find(open, func(r store.Run) bool { return r.Status == model.RunRunning && r.Previewed }); isApplying {
			return model.Conflict("Run %d is already changing %s, and a protection would not stop it. Let it end, or cancel it, and then try again.", r.ID, t.instance.Name)
		}
		t.instance.Protection = store.Protected
		return t.audit(caller, "protected", 0, "")
	})
}

// Unprotect lifts an instance's protection, whether a person or its target gave it.
func (p *Portal) Unprotect(ctx context.Context, caller *auth.Caller, name string) error {
	return p.updateNamed(ctx, caller, name, catalog.Destroy, func(t *InstanceTx) error {
		if !t.IsProtected() {
			return nil
		}
		// One that expired meanwhile gets a new warning.
		t.instance.Protection, t.instance.Warned, t.instance.ExpiryTriedAt = store.Unprotected, false, 0
		return t.audit(caller, "unprotected", 0, "")
	})
}

func namesOf(neighbours []store.Neighbour) string {
	return suggest.Some(lo.Uniq(model.Map(neighbours, func(n store.Neighbour) string { return n.Name })), mostNamed)
}

// whyKept is "" for an instance that may go. A protection does not keep a draft that has never had a resource.
func whyKept(cat *catalog.Catalog, i store.InstanceRow, consumers []store.Neighbour) string {
	switch {
	case len(consumers) > 0:
		return i.Name + " is in use by " + namesOf(consumers) + ". Link those to another instance, or destroy them, first."
	case isProtected(cat, i) && i.Attempted != 0:
		return i.Name + " is protected. " + adviceUnprotect
	}
	return ""
}

// mustNotBeKept refuses the end of an instance that is in use or protected.
func (t *InstanceTx) mustNotBeKept() error {
	consumers, err := t.tx.Consumers(t.ctx, t.instance.ID)
	if why := whyKept(t.cat, t.instance.InstanceRow, consumers); why != "" {
		return model.Conflict("%s", why)
	}
	return err
}

// mustBeAllowed checks a previewed run against protection and links. Those can change while it waits, so it is asked
// after the preview, at the confirmation, and before the apply.
func (t *InstanceTx) mustBeAllowed(r *store.Run, report *store.Report) error {
	if r.Kind == model.KindDestroy {
		return t.mustNotBeKept()
	}
	if removed := lo.Filter(report.Steps, func(step run.Step, _ int) bool { return step.Removes() }); len(removed) > 0 && t.IsProtected() {
		names := suggest.Some(model.Map(removed, func(step run.Step) string { return step.Name }), mostNamed)
		return model.Conflict("%s is protected, and this would replace or delete %s. %s", t.instance.Name, names, adviceUnprotect)
	}
	return cmp.Or(t.mustKeepOutputs(report), t.mustStillLink(r))
}

// mustKeepOutputs refuses a change whose preview drops an output that is in use.
func (t *InstanceTx) mustKeepOutputs(report *store.Report) error {
	foreseen, err := t.p.foreseenBy(t.instance, report)
	if foreseen == nil {
		return err
	}
	consumers, consumersErr := t.tx.Consumers(t.ctx, t.instance.ID)
	present, err := t.outputsOf(t.instance)
	for _, consumer := range consumers {
		_, has := present[consumer.Output]
		// A consumer whose rule names the output's new name follows to that.
		renamed := t.cat.LinkOf(consumer.Template, consumer.Parameter)
		if has && !lo.HasKey(foreseen, consumer.Output) && (renamed == nil || !lo.HasKey(foreseen, renamed.Output)) {
			users := lo.Filter(consumers, func(other store.Neighbour, _ int) bool { return other.Output == consumer.Output })
			return model.Conflict("This would drop the output %s, which is in use by %s. Link those to another instance first or, if it has a new name, "+
				"have the platform team put that in the catalog's link.",
				consumer.Output, namesOf(users))
		}
	}
	return cmp.Or(consumersErr, err)
}

func (t *InstanceTx) mustStillLink(r *store.Run) error {
	revision, err := t.revision(r.Revision)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(revision.Links)) {
		producer, err := t.other(revision.Links[key].ProducerID)
		if err != nil {
			return err
		}
		if why, err := t.whyNotLinkable(producer); err != nil {
			return err
		} else if why != "" {
			return model.Conflict("%s", why)
		}
	}
	stale, err := t.staleLinks(revision)
	if len(stale) > 0 {
		source := revision.Links[stale[0]]
		return model.Conflict("The output %s of %s has changed since the preview. Ask again, to see a new one.", source.Output, source.Producer)
	}
	return err
}
