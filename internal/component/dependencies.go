package component

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"google.golang.org/protobuf/types/known/structpb"
)

// shortestTraced is the length from which a config value is also recognised inside longer text.
const shortestTraced = 6

// origins maps the text of each config value to the resources that it comes from.
type origins map[string][]string

// originsOf skips the dependencies of the config as a whole, which say nothing about any one value.
func originsOf(config *structpb.Value) origins {
	found := origins{}
	var visit func(value *structpb.Value, urns []string)
	visit = func(value *structpb.Value, urns []string) {
		fields := value.GetStructValue().GetFields()
		if kind := signature(value); kind == sig.OutputValue || kind == sig.Secret {
			own := lo.Map(fields["dependencies"].GetListValue().GetValues(), func(urn *structpb.Value, _ int) string { return urn.GetStringValue() })
			visit(fields["value"], union(urns, own))
			return
		}
		if text := value.GetStringValue(); text != "" && len(urns) > 0 {
			found[text] = union(found[text], urns)
		}
		for _, inner := range slices.Concat(lo.Values(fields), value.GetListValue().GetValues()) {
			visit(inner, urns)
		}
	}
	inner, _ := unwrap(config)
	visit(inner, nil)
	return found
}

// addDependencies makes each input that holds a config value depend on the resources that the value comes from, since
// config carries no dependencies. The engine needs them to know what to delete ahead of a resource with
// deleteBeforeReplace.
func (o origins) addDependencies(request *pulumirpc.RegisterResourceRequest) {
	if len(o) == 0 || !request.Custom {
		return
	}
	for name, input := range request.Object.GetFields() {
		rewriteValues(withField(nil, name, input), func(value *structpb.Value, _ bool) *structpb.Value {
			for text, urns := range o {
				own, held := request.PropertyDependencies[name], value.GetStringValue()
				if own != nil && (held == text || (len(text) >= shortestTraced && strings.Contains(held, text))) {
					own.Urns = union(own.Urns, lo.Intersect(urns, request.Dependencies))
				}
			}
			return value
		})
	}
}
