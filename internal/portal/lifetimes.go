package portal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// expiryRetry is how long to wait before trying again to destroy an expired instance.
const expiryRetry = time.Hour

func spellDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

// parseLifetime takes "" for the target's default.
func parseLifetime(target *catalog.Target, text, field string, wrong model.FieldErrors) time.Duration {
	if target.Lifetime == nil {
		wrong.Add(field, "Instances on target %s do not expire, so leave this out.", target.Name)
		return 0
	}
	if text = strings.TrimSpace(text); text == "" {
		return target.Lifetime.Default
	}
	lifetime, err := catalog.ParseDuration(text)
	if err != nil || lifetime <= 0 || lifetime > target.Lifetime.Max {
		wrong.Add(field, "Give a time such as 8h or 2d, of at most %s.", spellDuration(target.Lifetime.Max))
	}
	return lifetime
}

// Extend puts an instance's expiry off by a time, or for "" by its target's default lifetime, as far as the target allows.
func (p *Portal) Extend(ctx context.Context, caller *auth.Caller, name, by string) (expiry model.Expiry, err error) {
	err = p.updateNamed(ctx, caller, name, catalog.Edit, func(t *InstanceTx) error {
		i := t.instance
		target, err := t.target()
		if err != nil {
			return err
		}
		if i.ExpiresAt == 0 || target.Lifetime == nil {
			return model.Conflict("%s has no expiry to put off.", i.Name)
		}
		wrong := model.FieldErrors{}
		extension := parseLifetime(target, by, "by", wrong)
		if err := wrong.Err(); err != nil {
			return err
		}
		if err := t.mustNotBeEnding(); err != nil {
			return err
		}
		now := p.store.Now()
		wanted, limit := max(i.ExpiresAt, now).Add(extension), now.Add(target.Lifetime.Max)
		if wanted > limit && limit < i.ExpiresAt.Add(time.Minute) {
			return model.Conflict("%s cannot be extended yet: on target %s, an expiry is at most %s away.", i.Name, target.Name, spellDuration(target.Lifetime.Max))
		}
		i.ExpiresAt, i.ExpiryTriedAt = min(wanted, limit), 0
		// Whoever chooses a time within the warning period knows of it.
		i.Warned = i.ExpiresAt <= now.Add(target.Lifetime.Warning)
		expiry = model.Expiry{ExpiresAt: i.ExpiresAt.Time(), Limited: wanted > limit}
		return t.audit(caller, "extended", 0, "until "+expiry.ExpiresAt.Format(time.RFC3339))
	})
	return expiry, err
}

// followExpiry warns of an instance's expiry, and later destroys it. It never destroys one that it has not warned of.
func (t *InstanceTx) followExpiry(lifetime *catalog.Lifetime) error {
	i, now := t.instance, t.tx.Now()
	if !i.Warned {
		// The warning is late if the portal was down or has been restored, or if the target had no lifetime when it was due.
		owed := min(lifetime.Warning, cmp.Or(i.Lifetime, lifetime.Warning))
		if i.Warned = true; i.ExpiresAt < now.Add(owed/2) {
			i.ExpiresAt = now.Add(lifetime.Warning)
		}
		message := fmt.Sprintf("%s will be destroyed at %s, unless it is extended.", i.Name, i.ExpiresAt.Time().Format(time.RFC3339))
		if err := t.audit(auth.System, "warned", 0, message); err != nil {
			return err
		}
		return t.notify(catalog.EventExpiryWarning, nil, message)
	}
	isNews := i.ExpiryTriedAt == 0
	i.ExpiryTriedAt = now
	if why, isKept, err := refusalOf(t.mustNotBeKept()); err != nil || (isKept && !isNews) {
		return err
	} else if isKept {
		message := i.Name + " has expired, but stays. " + why
		return cmp.Or(t.audit(auth.System, "kept", 0, message), t.notify(catalog.EventExpiryWarning, nil, message))
	}
	// A destroy that waits for approval gives way, since this one needs none.
	open, err := t.openRuns()
	if err != nil || slices.ContainsFunc(open, func(r store.Run) bool {
		return r.Kind == model.KindDestroy && r.Confirmed && r.Status != model.RunAwaitingApproval
	}) {
		return err
	}
	r, err := t.destroy(auth.System, "Destroy, as its lifetime has ended", store.Terms{})
	if err != nil {
		return err
	}
	return t.notify(catalog.EventExpired, r, i.Name+" has expired, and is being destroyed.")
}
