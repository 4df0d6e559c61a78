package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// Approximate limits on the bytes of properties in a result, which must fit in a Job's log.
const (
	roomForDetails = 1 << 20
	// roomForProperties is for one resource's inputs, and again for its outputs.
	roomForProperties = 16 << 10
	roomForValue      = 2000
)

// details describes the resources that isListed accepts. It needs no key.
func (d *deployment) details(stored *apitype.DeploymentV3) map[string]run.ResourceDetail {
	listed := lo.Filter(stored.Resources, func(res apitype.ResourceV3, _ int) bool { return isListed(res) })
	room := min(roomForProperties, roomForDetails/max(2*len(listed), 1))
	pins := d.spec.Dependencies
	if d.hosts.Launchers != nil {
		pins = lo.Assign(pins, d.hosts.Launchers.Dependencies())
	}
	byReference := map[string]apitype.ResourceV3{}
	for _, res := range stored.Resources {
		if providers.IsProviderType(res.Type) {
			byReference[string(res.URN)+resource.URNNameDelimiter+string(res.ID)] = res
		}
	}
	details := map[string]run.ResourceDetail{}
	for _, res := range listed {
		detail := run.ResourceDetail{Inputs: shownProperties(res.Inputs, room), Outputs: shownProperties(res.Outputs, room), Protected: res.Protect}
		provider, has := byReference[res.Provider]
		if providers.IsProviderType(res.Type) {
			provider, has = res, true
		}
		if has && res.Custom {
			// A bridged provider has its package's name and version here, and the bridge's own under __internal.
			version, _ := provider.Inputs["version"].(string)
			detail.Provider = string(provider.Type.Name())
			detail.ProviderVersion = cmp.Or(version, pins[language.ProviderPinKey(detail.Provider)])
		}
		details[secrecy.Mask(string(res.URN))] = detail
	}
	return details
}

// shownProperties hides the secrets of stored properties, and shortens them to about room bytes.
func shownProperties(encrypted map[string]any, room int) map[string]any {
	// Ignore the error: properties only help a reader, so a resource is listed even without them.
	opened, _ := stack.DeserializeProperties(encrypted, nullDecrypter{})
	shown := shownValue(property.New(resource.FromResourcePropertyMap(opened))).(map[string]any)
	texts := lo.MapValues(shown, func(value any, _ string) string { return textOf(value) })
	// Take the short values first, so that the long ones share the room that is left.
	names := slices.SortedFunc(maps.Keys(shown), func(a, b string) int { return cmp.Or(len(texts[a])-len(texts[b]), cmp.Compare(a, b)) })
	const leastKept, punctuation = 40, len(`"":"",`)
	for i, name := range names {
		if room <= 0 {
			shown = lo.OmitByKeys(shown, names[i:])
			shown["…"] = fmt.Sprintf("%d more", len(names)-i)
			break
		}
		share := min(max(room/(len(names)-i), leastKept), roomForValue)
		if len(texts[name]) > share {
			shown[name] = shorten(texts[name], share)
		}
		room -= len(name) + min(len(texts[name]), share) + punctuation
	}
	return shown
}

// textOf formats a result of shownValue as text.
func textOf(shown any) string {
	if text, isText := shown.(string); isText {
		return text
	}
	return secrecy.Mask(program.JSONText(shown))
}

// shorten cuts text to a length. Call it after masking, which would not recognise half a secret.
func shorten(text string, mostBytes int) string {
	if len(text) <= mostBytes {
		return text
	}
	return strings.ToValidUTF8(text[:mostBytes], "") + "…"
}
