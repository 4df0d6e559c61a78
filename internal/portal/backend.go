package portal

import (
	"cmp"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// backend takes its credentials from the target, but never follows the target to another place.
func (e *edit) backend(target *catalog.Target) (string, error) {
	own := e.instance.Backend
	if own == "" {
		return e.p.options.Backend, nil
	}
	if target.Backend == nil {
		return own, nil
	}
	present, err := target.Backend.Resolve()
	if err != nil {
		return "", e.p.brokenTarget(target, err)
	}
	if placeOf(present) == placeOf(own) {
		return present, nil
	}
	return own, nil
}

// backendAdvice follows the failure of an instance whose target has been given another backend, as after a typing error.
func (e *edit) backendAdvice() string {
	target := e.cat.Target(e.instance.Target)
	if e.instance.Deployed != 0 || target == nil || target.Backend == nil {
		return ""
	}
	if present, err := target.Backend.Resolve(); err != nil || placeOf(present) == placeOf(cmp.Or(e.instance.Backend, e.p.options.Backend)) {
		return ""
	}
	return "\nIts target now has another backend, but an instance stays on the one that it was created with. " +
		"If nothing was made there, have an administrator forget this instance, and create it again."
}

func placeOf(backend string) string {
	before, _, _ := strings.Cut(secrecy.Strip(backend), "?")
	return strings.TrimRight(before, "/")
}
