package portal

import (
	"cmp"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// backend returns the URL of the instance's backend. It is the target's URL, with its credentials, while that still names
// the same location. An instance never moves with its target to another backend, where its state would be missing.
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
	if backendLocation(present) == backendLocation(own) {
		return present, nil
	}
	return own, nil
}

// backendAdvice returns text to add to the failure of a never-deployed instance whose target now has another backend, as
// happens when a typing error in the catalog is corrected.
func (t *InstanceTx) backendAdvice() string {
	target := t.cat.Target(t.instance.Target)
	if t.instance.Deployed != 0 || target == nil || target.Backend == nil {
		return ""
	}
	if present, err := target.Backend.Resolve(); err != nil || backendLocation(present) == backendLocation(cmp.Or(t.instance.Backend, t.p.options.Backend)) {
		return ""
	}
	return "\nIts target now has another backend, but an instance stays on the one that it was created with. " +
		"If nothing was made there, have an administrator forget this instance, and create it again."
}

func backendLocation(backend string) string {
	before, _, _ := strings.Cut(secrecy.Strip(backend), "?")
	return strings.TrimRight(before, "/")
}

// mayShareStack reports whether two instances whose stacks have the same name could be using the same stack.
// An empty organization matches any.
func (p *Portal) mayShareStack(a, b *store.Instance) bool {
	return backendLocation(cmp.Or(a.Backend, p.options.Backend)) == backendLocation(cmp.Or(b.Backend, p.options.Backend)) &&
		(a.Organization == b.Organization || a.Organization == "" || b.Organization == "")
}
