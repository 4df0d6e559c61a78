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

// setExports puts a program's exports into its component's state. An export with a secret anywhere in it is
// secret as a whole. SDKs go further and make all of outputs secret, so secretOutputs tells them which really are.
func (in *instance) setExports(state map[string]*structpb.Value, exports *structpb.Struct) {
	fields, secretNames := map[string]*structpb.Value{}, &structpb.ListValue{}
	allSecret := slices.Contains(in.request.AdditionalSecretOutputs, "outputs")
	for _, name := range slices.Sorted(maps.Keys(exports.GetFields())) {
		value, isSecret := flatten(exports.Fields[name])
		if fields[name] = value; isSecret || allSecret {
			fields[name] = secret(value)
			secretNames.Values = append(secretNames.Values, structpb.NewStringValue(name))
		}
	}
	state["outputs"], state["secretOutputs"] = object(fields), structpb.NewListValue(secretNames)
	// Node.js keeps nulls, so a caller that lacks one has dropped it on purpose.
	if in.line[len(in.line)-2].Program.Runtime() != language.NodeJS {
		in.runner.Resolver.nullsOf(ScopeOf(in.outer)).note(string(in.outer), exports)
	}
	if len(secretNames.Values) > 0 && losesNestedSecrets(in.line[len(in.line)-2].Program) {
		whole, _ := flatten(state["outputs"])
		state["outputs"] = secret(whole)
	}
}

// exportNames is an output that is not stored. It lets our SDKs refuse the name of an export that does not exist.
// It has anyName if the program may have more exports than it gave.
const exportNames, anyName = "exportNames", "*"

// knownOutputs is another, with the exports that a preview knows if it does not know them all.
// SDKs take a map for unknown if any part of it is.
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

// checkExports refuses a YAML caller's ${db.outputs.mistyped}, which the interpreter takes for null.
// A program leaves out an export that is null, which it may be only for now if some of its resources were not created.
func (in *instance) checkExports(ctx context.Context, exports *structpb.Struct, incomplete bool) error {
	names := slices.Collect(maps.Keys(exports.GetFields()))
	if own, isDeclared := in.outline(ctx, in.line.program()); isDeclared {
		names = append(names, own.Exports...)
	} else if incomplete {
		names = append(names, anyName)
	}
	names = union(names, nil)
	in.exportNames = textList(names...)
	caller, _ := in.outline(ctx, in.line[len(in.line)-2])
	for _, use := range caller.Uses[in.request.Name] {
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
func (in *instance) checkDeclaredExports(ctx context.Context) error {
	if in.line == nil || in.line.program().Program.Runtime() != language.YAML {
		return nil
	}
	if err := in.runner.Resolver.place(ctx, in.line, in.request.Project, in.request.Stack); err != nil {
		return err
	}
	return in.checkExports(ctx, &structpb.Struct{}, true)
}

// outline reports false unless the program is YAML that can be read ahead of its run.
func (in *instance) outline(ctx context.Context, program *checkout.Checkout) (yaml.Outline, bool) {
	info, err := language.Info(program.Program.Project, program.Dir)
	if program.Program.Runtime() != language.YAML || err != nil {
		return yaml.Outline{}, false
	}
	return in.runner.Launchers.Outline(ctx, info, in.sink())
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
