package component

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// incidentalFields may differ between two runs of one program with the same config, in their order or otherwise.
var incidentalFields = []protoreflect.Name{
	"sourcePosition", "stackTrace", "packageRef", "callback", "transforms", "state_migrations", "target", "token",
	"dependencies", "propertyDependencies", "argDependencies", "dependsOn", "depends_on", "replace_with",
}

// merge makes unknown each value of the first twin's message that differs in the second's. It fails if an option
// differs, since an option cannot be unknown.
func merge(first, second proto.Message) error {
	a, b := first.ProtoReflect(), second.ProtoReflect()
	for i := range a.Descriptor().Fields().Len() {
		field := a.Descriptor().Fields().Get(i)
		if slices.Contains(incidentalFields, field.Name()) || a.Get(field).Equal(b.Get(field)) {
			continue
		}
		if field.Name() == "id" {
			a.Set(field, protoreflect.ValueOfString(program.Unknown))
			continue
		}
		var ours proto.Message
		if field.Message() != nil && field.Cardinality() != protoreflect.Repeated {
			ours = a.Mutable(field).Message().Interface()
		}
		switch ours := ours.(type) {
		case *structpb.Struct:
			theirs := b.Get(field).Message().Interface().(*structpb.Struct).GetFields()
			ours.Fields = lo.MapValues(lo.Assign(ours.Fields, theirs), func(_ *structpb.Value, name string) *structpb.Value {
				return mergeValues(ours.Fields[name], theirs[name])
			})
		case *structpb.Value:
			ours.Kind = mergeValues(ours, b.Get(field).Message().Interface().(*structpb.Value)).Kind
		case *pulumirpc.TransformResourceOptions, *pulumirpc.TransformInvokeOptions:
			if err := merge(ours, b.Get(field).Message().Interface()); err != nil {
				return err
			}
		default:
			return fmt.Errorf("that decides the option %s", field.JSONName())
		}
	}
	return nil
}

// mergeValues keeps what two values share, and makes the rest unknown. Either may be nil.
func mergeValues(a, b *structpb.Value) *structpb.Value {
	fields, others := a.GetStructValue().GetFields(), b.GetStructValue().GetFields()
	items, otherItems := a.GetListValue().GetValues(), b.GetListValue().GetValues()
	switch kind := signature(a); {
	case kind != signature(b):
	case kind == sig.Secret, kind == sig.OutputValue:
		fields["value"] = mergeValues(fields["value"], others["value"])
		// An unknown output has no value at all.
		if kind == sig.OutputValue && fields["value"].GetStringValue() == program.Unknown {
			delete(fields, "value")
		}
		return a
	case kind == "" && len(fields) > 0 && lo.ElementsMatch(lo.Keys(fields), lo.Keys(others)):
		for name := range fields {
			fields[name] = mergeValues(fields[name], others[name])
		}
		return a
	case len(items) > 0 && len(items) == len(otherItems):
		for i := range items {
			items[i] = mergeValues(items[i], otherItems[i])
		}
		return a
	case a != nil && proto.Equal(a, b):
		return a
	}
	return unknown()
}
