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

func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

// parseLifetime returns the target's default for "". It reports a bad lifetime in problems, under field.
func parseLifetime(target *catalog.Target, text, field string, problems model.FieldErrors) time.Duration {
	if target.Lifetime == nil {
		problems.Add(field, "Instances on target %s do not expire, so leave this out.", target.Name)
		return 0
	}
	if text = strings.TrimSpace(text); text == "" {
		return target.Lifetime.Default
	}
	lifetime, err := catalog.ParseDuration(text)
	if err != nil || lifetime <= 0 || lifetime > target.Lifetime.Max {
		problems.Add(field, "Give a time such as 8h or 2d, of at most %s.", formatDuration(target.Lifetime.Max))
	}
	return lifetime
}

// Extend postpones an instance's expiry, as far as the target allows. If by is "", it adds the target's default lifetime.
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
		problems := model.FieldErrors{}
		extension := parseLifetime(target, by, "by", problems)
		if err := problems.Err(); err != nil {
			return err
		}
		if err := t.checkNotBeingDestroyed(); err != nil {
			return err
		}
		now := p.store.Now()
		wanted, limit := max(i.ExpiresAt, now).Add(extension), now.Add(target.Lifetime.Max)
		if wanted > limit && limit < i.ExpiresAt.Add(time.Minute) {
			return model.Conflict("%s cannot be extended yet: on target %s, an expiry is at most %s away.", i.Name, target.Name, formatDuration(target.Lifetime.Max))
		}
		i.ExpiresAt, i.ExpiryTriedAt = min(wanted, limit), 0
		// Someone who chooses an expiry within the warning period needs no warning of it.
		i.Warned = i.ExpiresAt <= now.Add(target.Lifetime.Warning)
		expiry = model.Expiry{ExpiresAt: i.ExpiresAt.Time(), Limited: wanted > limit}
		return t.audit(caller, "extended", 0, "until "+expiry.ExpiresAt.Format(time.RFC3339))
	})
	return expiry, err
}

// handleExpiry warns that an instance will expire or, on a later call, destroys it.
// It never destroys an instance without a warning.
func (t *InstanceTx) handleExpiry(lifetime *catalog.Lifetime) error {
	i, now := t.instance, t.tx.Now()
	if !i.Warned {
		// If the warning is late, postpone the expiry so that the owners get the full notice.
		// That happens when the portal was down or has been restored, or when the target had no lifetime at the time.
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
	isFirstTry := i.ExpiryTriedAt == 0
	i.ExpiryTriedAt = now
	if refused, err := model.SplitRefusal(t.checkDestroyable()); err != nil || (refused != nil && !isFirstTry) {
		return err
	} else if refused != nil {
		message := i.Name + " has expired, but stays. " + refused.Error()
		return cmp.Or(t.audit(auth.System, "kept", 0, message), t.notify(catalog.EventExpiryWarning, nil, message))
	}
	// A destroy that waits for approval does not count: the expiry needs no approval, and supersedes it.
	open, err := t.openRuns()
	if err != nil || slices.ContainsFunc(open, func(r store.Run) bool {
		return r.Kind == model.KindDestroy && r.Confirmed && r.Status != model.RunAwaitingApproval
	}) {
		return err
	}
	r, err := t.queueDestroy(auth.System, "Destroy, as its lifetime has ended", store.Terms{})
	if err != nil {
		return err
	}
	return t.notify(catalog.EventExpired, r, i.Name+" has expired, and is being destroyed.")
}
