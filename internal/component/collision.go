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
	// namingInput matches the inputs that name a resource. placingInput also matches those that say where it is.
	namingInput  = regexp.MustCompile(`^(name|bucket|key|identifier|filename)$|(Name|Identifier)$`)
	placingInput = regexp.MustCompile(namingInput.String() + `|(?i:namespace|region|location|zone|project|group|database|schema|cluster)$|(Id|Arn)$`)
)

// checkCollision refuses a new resource if two copies of one program give it the same name, made from the stack's name.
// Run alone, each copy would have its own stack and so its own name. Here a provider that overwrites what it finds
// would make them share one resource, and either could delete it.
func (sub *subProgram) checkCollision(request *pulumirpc.RegisterResourceRequest) error {
	if !request.Custom || (request.Provider != "" && !sub.isSupplied(request.Provider)) {
		return nil
	}
	inputs := plainStruct(request.Object).AsMap()
	// Kubernetes has its names one level down.
	metadata, _ := inputs["metadata"].(map[string]any)
	place := lo.PickBy(lo.Assign(inputs, metadata), func(key string, _ any) bool { return placingInput.MatchString(key) })
	afterStack := regexp.MustCompile(`(^|[^A-Za-z0-9])` + regexp.QuoteMeta(sub.request.Stack) + `($|[^A-Za-z0-9])`)
	keys := lo.Keys(lo.PickBy(place, func(key string, value any) bool {
		text, _ := value.(string)
		return namingInput.MatchString(key) && afterStack.MatchString(text)
	}))
	pkg := packageOf(request.Type)
	identity := program.JSONText([]any{sub.info.ProgramDirectory(), request.Type, request.Name, place, sub.request.Providers[pkg], fmt.Sprint(sub.settingsOf(pkg))})
	if len(keys) == 0 || strings.Contains(identity, program.Unknown) {
		return nil
	}
	urn := sub.urnUnder(resource.URN(request.Parent), request.Type, request.Name)
	first, taken := sub.manager.named.LoadOrStore(identity, namedBy{urn, sub.request.Name})
	if other := first.(namedBy); taken && ScopeOf(other.urn) != ScopeOf(urn) && (!sub.manager.isStored(urn) || !sub.manager.isStored(other.urn)) {
		return fmt.Errorf("%s and %s would both give %s the same %s, which their program makes from the stack's name: "+
			"give each sub-program a name of its own in its config, or deploy them as two stacks", other.subProgram, sub.request.Name, request.Name, slices.Min(keys))
	}
	return nil
}

// namedBy is the first resource that has taken a name.
type namedBy struct {
	urn        resource.URN
	subProgram string
}
