package component

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/program"
)

var (
	// namingInput matches the inputs by which providers name a resource, and placingInput also those that say where it is.
	namingInput  = regexp.MustCompile(`^(name|bucket|key|identifier|filename)$|(Name|Identifier)$`)
	placingInput = regexp.MustCompile(namingInput.String() + `|(?i:namespace|region|location|zone|project|group|database|schema|cluster)$|(Id|Arn)$`)
)

// checkCollision refuses a new resource that two instances of one program name alike after their stack. Run alone, each would
// have a stack of its own. Here a provider that writes over what it finds would have them share one, and either would delete it.
func (in *instance) checkCollision(request *pulumirpc.RegisterResourceRequest) error {
	if !request.Custom || (request.Provider != "" && !in.isSupplied(request.Provider)) {
		return nil
	}
	inputs := plainStruct(request.Object).AsMap()
	// Kubernetes has its names one level down.
	metadata, _ := inputs["metadata"].(map[string]any)
	place := lo.PickBy(lo.Assign(inputs, metadata), func(key string, _ any) bool { return placingInput.MatchString(key) })
	afterStack := regexp.MustCompile(`(^|[^A-Za-z0-9])` + regexp.QuoteMeta(in.request.Stack) + `($|[^A-Za-z0-9])`)
	keys := lo.Keys(lo.PickBy(place, func(key string, value any) bool {
		text, _ := value.(string)
		return namingInput.MatchString(key) && afterStack.MatchString(text)
	}))
	pkg := packageOf(request.Type)
	identity := program.JSONText([]any{in.info.ProgramDirectory(), request.Type, request.Name, place, in.request.Providers[pkg], fmt.Sprint(in.settingsOf(pkg))})
	if len(keys) == 0 || strings.Contains(identity, program.Unknown) {
		return nil
	}
	urn := in.urnUnder(resource.URN(request.Parent), request.Type, request.Name)
	first, taken := in.runner.named.LoadOrStore(identity, namedBy{urn, in.request.Name})
	if other := first.(namedBy); taken && ScopeOf(other.urn) != ScopeOf(urn) && (!in.runner.isStored(urn) || !in.runner.isStored(other.urn)) {
		return fmt.Errorf("%s and %s would both give %s the same %s, which their program makes from the stack's name: "+
			"give each instance a name of its own in its config, or deploy them as two stacks", other.instance, in.request.Name, request.Name, slices.Min(keys))
	}
	return nil
}

// namedBy is the first resource that has taken a name.
type namedBy struct {
	urn      resource.URN
	instance string
}
