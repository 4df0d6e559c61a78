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

// Protect makes the portal refuse an instance's destroy, its expiry, and any run that replaces or deletes.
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
		// An instance that expired while it was protected gets a new warning before it is destroyed.
		t.instance.Protection, t.instance.Warned, t.instance.ExpiryTriedAt = store.Unprotected, false, 0
		return t.audit(caller, "unprotected", 0, "")
	})
}

func namesOf(neighbours []store.Neighbour) string {
	return suggest.Some(lo.Uniq(model.Map(neighbours, func(n store.Neighbour) string { return n.Name })), maxNamesInMessage)
}

// whyNotDestroyable says why an instance must stay, or returns "".
// Protection does not apply to a draft that has never had a resource.
func whyNotDestroyable(cat *catalog.Catalog, i store.InstanceRow, consumers []store.Neighbour) string {
	switch {
	case len(consumers) > 0:
		return i.Name + " is in use by " + namesOf(consumers) + ". Link those to another instance, or destroy them, first."
	case isProtected(cat, i) && i.Attempted != 0:
		return i.Name + " is protected. " + adviceUnprotect
	}
	return ""
}

// checkDestroyable refuses to destroy or forget an instance that is in use or protected.
func (t *InstanceTx) checkDestroyable() error {
	consumers, err := t.tx.Consumers(t.ctx, t.instance.ID)
	if why := whyNotDestroyable(t.cat, t.instance.InstanceRow, consumers); why != "" {
		return model.Conflict("%s", why)
	}
	return err
}

// checkProtectionAndLinks checks a previewed run against the instance's protection and links.
// Both can change while the run waits, so it is called after the preview, at the confirmation, and before the apply.
func (t *InstanceTx) checkProtectionAndLinks(r *store.Run, report *store.Report) error {
	if r.Kind == model.KindDestroy {
		return t.checkDestroyable()
	}
	if removed := run.RemovingSteps(report.Steps); len(removed) > 0 && t.IsProtected() {
		names := suggest.Some(stepNames(removed), maxNamesInMessage)
		return model.Conflict("%s is protected, and this would replace or delete %s. %s", t.instance.Name, names, adviceUnprotect)
	}
	return cmp.Or(t.checkKeepsUsedOutputs(report), t.checkLinksStillHold(r))
}

// checkKeepsUsedOutputs refuses a change whose preview drops an output that a consumer uses.
func (t *InstanceTx) checkKeepsUsedOutputs(report *store.Report) error {
	previewed, err := t.p.previewedOutputs(t.instance, report)
	if previewed == nil {
		return err
	}
	consumers, consumersErr := t.tx.Consumers(t.ctx, t.instance.ID)
	present, err := t.outputsOf(t.instance)
	for _, consumer := range consumers {
		_, has := present[consumer.Output]
		// A renamed output is not dropped if the consumer's link rule in the catalog has the new name.
		renamed := t.cat.LinkOf(consumer.Template, consumer.Parameter)
		if has && !lo.HasKey(previewed, consumer.Output) && (renamed == nil || !lo.HasKey(previewed, renamed.Output)) {
			users := lo.Filter(consumers, func(other store.Neighbour, _ int) bool { return other.Output == consumer.Output })
			return model.Conflict("This would drop the output %s, which is in use by %s. Link those to another instance first or, if it has a new name, "+
				"have the platform team put that in the catalog's link.",
				consumer.Output, namesOf(users))
		}
	}
	return cmp.Or(consumersErr, err)
}

func (t *InstanceTx) checkLinksStillHold(r *store.Run) error {
	revision, err := t.revision(r.Revision)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(revision.Links)) {
		producer, err := t.otherInstance(revision.Links[key].ProducerID)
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
		origin := revision.Links[stale[0]]
		return model.Conflict("The output %s of %s has changed since the preview. Ask again, to see a new one.", origin.Output, origin.Producer)
	}
	return err
}
