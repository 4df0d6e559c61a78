package component

import (
	"slices"
	"sync"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// exportedNulls records the maps with a null in them that one program has received from its sub-programs. Pulumi's SDKs
// for Python and Go, and so YAML, drop nulls from maps, so the proxy puts them back when the program passes such a map
// on.
type exportedNulls struct {
	mu   sync.Mutex
	maps []exportedMap
}

type exportedMap struct {
	// from is the URN of the component. name is that of the export, if the map is a whole export.
	from, name string
	whole      *structpb.Value
	// stripped is the map without its nulls, as JSON.
	stripped string
}

// nullsOf returns the exportedNulls of the program with the given scope.
func (r *Resolver) nullsOf(caller Scope) *exportedNulls {
	found, _ := r.nulls.LoadOrStore(caller, &exportedNulls{})
	return found.(*exportedNulls)
}

func isNull(value *structpb.Value) bool {
	_, null := value.GetKind().(*structpb.Value_NullValue)
	return null
}

// withoutNulls gives a copy with no wrappers, and no null in any map.
func withoutNulls(value *structpb.Value) *structpb.Value {
	plain := plainStruct(withField(nil, "", value))
	rewriteValues(plain, func(value *structpb.Value, _ bool) *structpb.Value {
		if fields := value.GetStructValue(); fields != nil && signature(value) == "" {
			fields.Fields = lo.OmitBy(fields.Fields, func(_ string, field *structpb.Value) bool { return isNull(field) })
		}
		return value
	})
	return plain.Fields[""]
}

// record notes a sub-program's exports, replacing those from an earlier run of the engine.
func (n *exportedNulls) record(from string, exports *structpb.Struct) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.maps = slices.DeleteFunc(n.maps, func(m exportedMap) bool { return m.from == from })
	for name, export := range plainStruct(exports).GetFields() {
		rewriteValues(withField(nil, name, export), func(value *structpb.Value, _ bool) *structpb.Value {
			if value.GetStructValue() == nil {
				return value
			}
			if stripped := withoutNulls(value); !proto.Equal(stripped, value) {
				n.maps = append(n.maps, exportedMap{from, lo.Ternary(value == export, name, ""), value, program.JSONText(stripped.AsInterface())})
			}
			return value
		})
	}
}

// restore puts the nulls back into a program's outputs.
func (n *exportedNulls) restore(fields *structpb.Struct) {
	n.restoreIf(fields, func(string, exportedMap) bool { return true })
}

// restoreInputs puts the nulls back into those inputs of a resource that depend on the sub-program.
func (n *exportedNulls) restoreInputs(request *pulumirpc.RegisterResourceRequest) {
	n.restoreIf(request.Object, func(name string, m exportedMap) bool {
		return slices.Contains(request.PropertyDependencies[name].GetUrns(), m.from)
	})
}

func (n *exportedNulls) restoreIf(fields *structpb.Struct, mayHold func(name string, m exportedMap) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for name, field := range fields.GetFields() {
		candidates := lo.Filter(n.maps, func(m exportedMap, _ int) bool { return mayHold(name, m) })
		if len(candidates) == 0 {
			continue
		}
		top, _ := unwrap(field)
		rewriteValues(withField(nil, name, field), func(value *structpb.Value, _ bool) *structpb.Value {
			if value.GetStructValue() == nil {
				return value
			}
			stripped := program.JSONText(withoutNulls(value).AsInterface())
			// A map of only nulls arrives empty, so it can be recognised only by its name.
			found := lo.Filter(candidates, func(m exportedMap, _ int) bool {
				return m.stripped == stripped && (stripped != "{}" || (value == top && m.name == name))
			})
			if len(found) > 0 && lo.EveryBy(found, func(m exportedMap) bool { return proto.Equal(m.whole, found[0].whole) }) {
				copyNulls(value, found[0].whole)
			}
			return value
		})
	}
}

// copyNulls adds to wrapped the nulls that whole has. The two must otherwise differ only in their wrappers.
func copyNulls(wrapped, whole *structpb.Value) {
	value, _ := unwrap(wrapped)
	for name, field := range whole.GetStructValue().GetFields() {
		if isNull(field) {
			withField(value.GetStructValue(), name, field)
		} else {
			copyNulls(value.GetStructValue().GetFields()[name], field)
		}
	}
	for i, item := range whole.GetListValue().GetValues() {
		copyNulls(value.GetListValue().Values[i], item)
	}
}
