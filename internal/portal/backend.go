package portal

import (
	"cmp"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// backend takes its credentials from the target, but never follows the target to another place.
func (t *InstanceTx) backend(target *catalog.Target) (string, error) {
	own := t.instance.Backend
	if own == "" {
		return t.p.options.Backend, nil
	}
	if target.Backend == nil {
		return own, nil
	}
	present, err := target.Backend.Resolve()
	if err != nil {
		return "", t.p.brokenTarget(target, err)
	}
	if placeOf(present) == placeOf(own) {
		return present, nil
	}
	return own, nil
}

// backendAdvice follows the failure of an instance whose target has been given another backend, as after a typing error.
func (t *InstanceTx) backendAdvice() string {
	target := t.cat.Target(t.instance.Target)
	if t.instance.Deployed != 0 || target == nil || target.Backend == nil {
		return ""
	}
	if present, err := target.Backend.Resolve(); err != nil || placeOf(present) == placeOf(cmp.Or(t.instance.Backend, t.p.options.Backend)) {
		return ""
	}
	return "\nIts target now has another backend, but an instance stays on the one that it was created with. " +
		"If nothing was made there, have an administrator forget this instance, and create it again."
}

func placeOf(backend string) string {
	before, _, _ := strings.Cut(secrecy.Strip(backend), "?")
	return strings.TrimRight(before, "/")
}

// mayShareStack is for two instances whose stacks have one name. An organization that is left out may be any.
func (p *Portal) mayShareStack(a, b *store.Instance) bool {
	return placeOf(cmp.Or(a.Backend, p.options.Backend)) == placeOf(cmp.Or(b.Backend, p.options.Backend)) &&
		(a.Organization == b.Organization || a.Organization == "" || b.Organization == "")
}
