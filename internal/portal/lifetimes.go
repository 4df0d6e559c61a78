package portal

import (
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
func (p *Portal) Extend(ctx context.Context, caller *auth.Caller, name, by string) (expiry time.Time, err error) {
	err = p.editNamed(ctx, caller, name, catalog.Edit, func(e *edit) error {
		i := e.instance
		target, err := e.target()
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
		if err := e.mustNotBeEnding(); err != nil {
			return err
		}
		now := p.store.Now()
		i.ExpiresAt = max(i.ExpiresAt, min(max(i.ExpiresAt, now).Add(extension), now.Add(target.Lifetime.Max)))
		i.Warned, i.ExpiryTriedAt, expiry = false, 0, i.ExpiresAt.Time()
		return e.audit(caller, "extended", 0, "until "+expiry.Format(time.RFC3339))
	})
	return expiry, err
}

// followExpiry warns of an instance's expiry, and later destroys it. It never destroys one that it has not warned of.
func (e *edit) followExpiry(lifetime *catalog.Lifetime) error {
	i, now := e.instance, e.tx.Now()
	if !i.Warned {
		if i.Warned = true; i.ExpiresAt <= now {
			// The portal was down or has been restored, or the target had no lifetime, when the warning was due.
			i.ExpiresAt = now.Add(lifetime.Warning)
		}
		message := fmt.Sprintf("%s will be destroyed at %s, unless it is extended.", i.Name, i.ExpiresAt.Time().Format(time.RFC3339))
		if err := e.audit(auth.System, "warned", 0, message); err != nil {
			return err
		}
		return e.notify(catalog.EventExpiryWarning, nil, message)
	}
	i.ExpiryTriedAt = now
	// A destroy that waits for approval gives way, since this one needs none.
	open, err := e.openRuns()
	if err != nil || slices.ContainsFunc(open, func(r store.Run) bool {
		return r.Kind == model.KindDestroy && r.Confirmed && r.Status != model.AwaitingApproval
	}) {
		return err
	}
	r, err := e.destroy(auth.System, "Destroy, as its lifetime has ended", true)
	if err != nil {
		return err
	}
	return e.notify(catalog.EventExpired, r, i.Name+" has expired, and is being destroyed.")
}
