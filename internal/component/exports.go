package component

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/samber/lo"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/checkout"
	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/language/yaml"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// OutputNames are the outputs of a Program. SDKs declare them by listing them among its inputs.
var OutputNames = []string{"outputs", "revision", "secretOutputs"}

// setExports puts a program's exports into its component's state. An export with a secret anywhere in it is secret as a
// whole. SDKs then treat all of outputs as secret, so secretOutputs lists the exports that really are.
func (sub *subProgram) setExports(state map[string]*structpb.Value, exports *structpb.Struct) {
	fields, secretNames := map[string]*structpb.Value{}, &structpb.ListValue{}
	allSecret := slices.Contains(sub.request.AdditionalSecretOutputs, "outputs")
	for _, name := range slices.Sorted(maps.Keys(exports.GetFields())) {
		value, isSecret := flatten(exports.Fields[name])
		if fields[name] = value; isSecret || allSecret {
			fields[name] = secret(value)
			secretNames.Values = append(secretNames.Values, structpb.NewStringValue(name))
		}
	}
	state["outputs"], state["secretOutputs"] = object(fields), structpb.NewListValue(secretNames)
	// The Node.js SDK keeps nulls, so a Node.js caller that lacks one has dropped it on purpose.
	if sub.chain[len(sub.chain)-2].Program.Runtime() != language.NodeJS {
		sub.manager.Resolver.nullsOf(ScopeOf(sub.outer)).record(string(sub.outer), exports)
	}
	if len(secretNames.Values) > 0 && losesNestedSecrets(sub.chain[len(sub.chain)-2].Program) {
		whole, _ := flatten(state["outputs"])
		state["outputs"] = secret(whole)
	}
}

// exportNames is an output that is not stored. It lists the exports, so that our SDKs can refuse a name that does not
// exist. It includes anyName if the program may have more exports than it gave.
const exportNames, anyName = "exportNames", "*"

// knownOutputs is an output that is not stored. If a preview knows only some exports, it holds those, since SDKs take a
// map for unknown if any part of it is.
const knownOutputs = "knownOutputs"

// knownPart gives the value of knownOutputs.
func knownPart(wrapped *structpb.Value) *structpb.Value {
	outputs, isSecret := unwrap(wrapped)
	exports := outputs.GetStructValue().GetFields()
	known := lo.OmitBy(exports, func(name string, export *structpb.Value) bool { return hasUnknown(withField(nil, name, export)) })
	if len(known) == len(exports) {
		return object(nil)
	}
	return lo.Ternary(isSecret, secret(object(known)), object(known))
}

func textList(texts ...string) *structpb.Value {
	return structpb.NewListValue(&structpb.ListValue{Values: lo.Map(texts, func(text string, _ int) *structpb.Value { return structpb.NewStringValue(text) })})
}

// checkExports refuses a YAML caller's ${db.outputs.mistyped}, which the interpreter would take for null. If the run is
// incomplete, a missing export is unknown instead: programs omit null exports, and it may be null only because a
// resource was not created.
func (sub *subProgram) checkExports(ctx context.Context, exports *structpb.Struct, incomplete bool) error {
	names := slices.Collect(maps.Keys(exports.GetFields()))
	if own, isDeclared := sub.outline(ctx, sub.chain.program()); isDeclared {
		names = append(names, own.Exports...)
	} else if incomplete {
		names = append(names, anyName)
	}
	names = union(names, nil)
	sub.exportNames = textList(names...)
	caller, _ := sub.outline(ctx, sub.chain[len(sub.chain)-2])
	for _, use := range caller.Uses[sub.request.Name] {
		name := use.Path[0]
		switch {
		case !slices.Contains(names, name) && !slices.Contains(names, anyName):
			return fmt.Errorf("%s has no value, since the sub-program has no export %s. It has: %s", use.Text, name, cmp.Or(suggest.Among(name, names), "none"))
		case incomplete && exports.GetFields()[name] == nil:
			exports.Fields = lo.Assign(exports.Fields, map[string]*structpb.Value{name: unknown()})
		case !incomplete && use.InText && isNullAt(structpb.NewStructValue(exports), use.Path):
			return fmt.Errorf("%s has no value, so it cannot be part of a text", use.Text)
		}
	}
	return nil
}

// checkDeclaredExports is checkExports for a program that does not run.
func (sub *subProgram) checkDeclaredExports(ctx context.Context) error {
	if sub.chain == nil || sub.chain.program().Program.Runtime() != language.YAML {
		return nil
	}
	if err := sub.manager.Resolver.place(ctx, sub.chain, sub.request.Project, sub.request.Stack); err != nil {
		return err
	}
	return sub.checkExports(ctx, &structpb.Struct{}, true)
}

// outline reads a YAML program's exports and references without running it. It reports false for any other program.
func (sub *subProgram) outline(ctx context.Context, program *checkout.Checkout) (yaml.Outline, bool) {
	info, err := language.Info(program.Program.Project, program.Dir)
	if program.Program.Runtime() != language.YAML || err != nil {
		return yaml.Outline{}, false
	}
	return sub.manager.Launchers.Outline(ctx, info, sub.sink())
}

func isNullAt(wrapped *structpb.Value, path []string) bool {
	if wrapped == nil || isNull(wrapped) {
		return true
	}
	value, _ := unwrap(wrapped)
	return len(path) > 0 && value.GetStructValue() != nil && signature(value) == "" && isNullAt(value.GetStructValue().Fields[path[0]], path[1:])
}

var wholeOutputs = regexp.MustCompile(`outputs"?\]?\}`)

// losesNestedSecrets reports whether a caller may be a YAML program that takes all of outputs at once,
// as in ${db.outputs}. The interpreter then turns each secret inside into an empty map.
func losesNestedSecrets(caller *program.Program) bool {
	bodyIsElsewhere := !bytes.Contains(caller.Manifest, []byte("resources"))
	return caller.Runtime() == language.YAML && (bodyIsElsewhere || wholeOutputs.Match(caller.Manifest))
}

// flatten returns a value without wrappers at any depth, and whether it held a secret.
func flatten(wrapped *structpb.Value) (*structpb.Value, bool) {
	value, hadSecret := unwrap(wrapped)
	each := func(inner *structpb.Value) *structpb.Value {
		flat, isSecret := flatten(inner)
		hadSecret = hadSecret || isSecret
		return flat
	}
	switch {
	case value == nil:
		value = unknown()
	case value.GetListValue() != nil:
		items := &structpb.ListValue{}
		for _, item := range value.GetListValue().Values {
			items.Values = append(items.Values, each(item))
		}
		value = structpb.NewListValue(items)
	case value.GetStructValue() != nil && signature(value) == "":
		fields := map[string]*structpb.Value{}
		for name, field := range value.GetStructValue().Fields {
			fields[name] = each(field)
		}
		value = object(fields)
	}
	return value, hadSecret
}
