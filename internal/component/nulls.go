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

// exportedNulls are the maps with a null in them that one program has had from its sub-programs. Pulumi's SDKs for Python
// and Go, and so YAML, drop a null from any map that passes through them, so it is put back when the map comes out again.
type exportedNulls struct {
	mu   sync.Mutex
	maps []exportedMap
}

type exportedMap struct {
	// from is the URN of the component, and name that of the export if the map is all of it.
	from, name string
	whole      *structpb.Value
	// stripped is what is left of it, as JSON.
	stripped string
}

// nullsOf gives those of a program, by its scope.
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
	edit(plain, func(value *structpb.Value, _ bool) *structpb.Value {
		if fields := value.GetStructValue(); fields != nil && signature(value) == "" {
			fields.Fields = lo.OmitBy(fields.Fields, func(_ string, field *structpb.Value) bool { return isNull(field) })
		}
		return value
	})
	return plain.Fields[""]
}

// note replaces what an instance gave in an earlier pass.
func (n *exportedNulls) note(from string, exports *structpb.Struct) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.maps = slices.DeleteFunc(n.maps, func(m exportedMap) bool { return m.from == from })
	for name, export := range plainStruct(exports).GetFields() {
		edit(withField(nil, name, export), func(value *structpb.Value, _ bool) *structpb.Value {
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

// restore mends the outputs of a program.
func (n *exportedNulls) restore(fields *structpb.Struct) {
	n.restoreIf(fields, func(string, exportedMap) bool { return true })
}

// restoreInputs mends those inputs of a resource that come from the sub-program.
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
		edit(withField(nil, name, field), func(value *structpb.Value, _ bool) *structpb.Value {
			if value.GetStructValue() == nil {
				return value
			}
			stripped := program.JSONText(withoutNulls(value).AsInterface())
			// Only its name tells an emptied map from any other.
			found := lo.Filter(candidates, func(m exportedMap, _ int) bool {
				return m.stripped == stripped && (stripped != "{}" || (value == top && m.name == name))
			})
			if len(found) > 0 && lo.EveryBy(found, func(m exportedMap) bool { return proto.Equal(m.whole, found[0].whole) }) {
				graftNulls(value, found[0].whole)
			}
			return value
		})
	}
}

// graftNulls takes two values that differ only in their wrappers, and in the nulls that the first lacks.
func graftNulls(wrapped, whole *structpb.Value) {
	value, _ := unwrap(wrapped)
	for name, field := range whole.GetStructValue().GetFields() {
		if isNull(field) {
			withField(value.GetStructValue(), name, field)
		} else {
			graftNulls(value.GetStructValue().GetFields()[name], field)
		}
	}
	for i, item := range whole.GetListValue().GetValues() {
		graftNulls(value.GetListValue().Values[i], item)
	}
}
