package component

import (
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/types/known/structpb"
)

// keepAll keeps every kind of value in the wire form, which the proxy edits directly so that what it does not know
// passes through unchanged.

var keepAll = plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, KeepResources: true, KeepOutputValues: true}

func object(fields map[string]*structpb.Value) *structpb.Value {
	return structpb.NewStructValue(&structpb.Struct{Fields: fields})
}

func secret(value *structpb.Value) *structpb.Value {
	return object(map[string]*structpb.Value{sig.Key: structpb.NewStringValue(sig.Secret), "value": value})
}

// textValue is unknown as a whole if a part of the text is.
func textValue(text string, isSecret bool) *structpb.Value {
	if isUnknown(text) {
		text = plugin.UnknownStringValue
	}
	if isSecret {
		return secret(structpb.NewStringValue(text))
	}
	return structpb.NewStringValue(text)
}

func unknown() *structpb.Value { return structpb.NewStringValue(plugin.UnknownStringValue) }

func signature(value *structpb.Value) string {
	return value.GetStructValue().GetFields()[sig.Key].GetStringValue()
}

// unwrap takes off the wrappers that carry secrecy and dependencies. An unknown value gives nil.
func unwrap(value *structpb.Value) (inner *structpb.Value, isSecret bool) {
	for kind := signature(value); kind == sig.Secret || kind == sig.OutputValue; kind = signature(value) {
		fields := value.GetStructValue().Fields
		isSecret = isSecret || kind == sig.Secret || fields["secret"].GetBoolValue()
		value = fields["value"]
	}
	if value.GetStringValue() == plugin.UnknownStringValue {
		return nil, isSecret
	}
	return value, isSecret
}

// rewriteValues replaces each value below a struct, innermost first, by what change returns for it.
func rewriteValues(fields *structpb.Struct, change func(value *structpb.Value, isSecret bool) *structpb.Value) {
	var visit func(value *structpb.Value, isSecret bool) *structpb.Value
	visit = func(value *structpb.Value, isSecret bool) *structpb.Value {
		inner := value.GetStructValue().GetFields()
		switch kind := signature(value); kind {
		case sig.Secret, sig.OutputValue:
			if wrapped := inner["value"]; wrapped != nil {
				inner["value"] = visit(wrapped, isSecret || kind == sig.Secret || inner["secret"].GetBoolValue())
			}
		case sig.AssetSig, sig.ArchiveSig:
			return change(value, isSecret)
		case "":
			for key, field := range inner {
				inner[key] = visit(field, isSecret)
			}
			for i, item := range value.GetListValue().GetValues() {
				value.GetListValue().Values[i] = visit(item, isSecret)
			}
			return change(value, isSecret)
		}
		return value
	}
	for key, field := range fields.GetFields() {
		fields.Fields[key] = visit(field, false)
	}
}

func hasUnknown(fields *structpb.Struct) (found bool) {
	rewriteValues(fields, func(value *structpb.Value, _ bool) *structpb.Value {
		found = found || value.GetStringValue() == plugin.UnknownStringValue
		return value
	})
	return found
}

// plainStruct drops the wrappers that carry secrecy and dependencies.
func plainStruct(fields *structpb.Struct) *structpb.Struct {
	plain, _ := flatten(object(fields.GetFields()))
	return plain.GetStructValue()
}

// textOf formats a string or a number as config does, and gives "" for any other value.
func textOf(value *structpb.Value) string {
	if number, ok := value.GetKind().(*structpb.Value_NumberValue); ok {
		return asConfigValue(number.NumberValue).Text
	}
	return value.GetStringValue()
}

// eachAsset calls do with the fields of an asset, or of an archive and all that it holds.
func eachAsset(value *structpb.Value, do func(fields map[string]*structpb.Value)) {
	if kind := signature(value); kind == sig.AssetSig || kind == sig.ArchiveSig {
		fields := value.GetStructValue().Fields
		do(fields)
		for _, member := range fields["assets"].GetStructValue().GetFields() {
			eachAsset(member, do)
		}
	}
}

// outbound prepares values that leave the sub-program. Its asset paths become absolute, since the engine reads
// them from the root's folder, and secrets that it read with a plain config.get become secret again.
func (sub *subProgram) outbound(fields *structpb.Struct) {
	markSecrets(fields, sub.config.reveals)
	rewriteValues(fields, func(value *structpb.Value, _ bool) *structpb.Value {
		eachAsset(value, func(asset map[string]*structpb.Value) {
			if path := asset["path"].GetStringValue(); path != "" && !filepath.IsAbs(path) {
				absolute := filepath.Join(sub.info.ProgramDirectory(), path)
				sub.assetPaths.Store(absolute, path)
				asset["path"] = structpb.NewStringValue(absolute)
			}
		})
		return value
	})
}

// inbound gives the sub-program back its asset paths as it wrote them.
func (sub *subProgram) inbound(fields *structpb.Struct) {
	rewriteValues(fields, func(value *structpb.Value, _ bool) *structpb.Value {
		eachAsset(value, func(asset map[string]*structpb.Value) {
			if written, ok := sub.assetPaths.Load(asset["path"].GetStringValue()); ok {
				asset["path"] = structpb.NewStringValue(written.(string))
			}
		})
		return value
	})
}

func packageOf(token string) string {
	pkg, _, _ := strings.Cut(token, ":")
	return pkg
}
