package component

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/program"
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
	if len(secretNames.Values) > 0 && losesNestedSecrets(in.line[len(in.line)-2].Program) {
		whole, _ := flatten(state["outputs"])
		state["outputs"] = secret(whole)
	}
}

// warnOfMissing catches a YAML caller's ${db.outputs.mistyped}, which the interpreter takes for null.
func (in *instance) warnOfMissing(exports *structpb.Struct) {
	caller := in.line[len(in.line)-2].Program
	if caller.Runtime() != language.YAML || in.incomplete.Load() {
		return
	}
	reference := regexp.MustCompile(`\$\{` + regexp.QuoteMeta(in.request.Name) + `(?:\.outputs|\["outputs"\])(?:\.([\w-]+)|\["([^"\\]+)"\])[}.\[]`)
	var missing []string
	for _, match := range reference.FindAllSubmatch(commentLine.ReplaceAll(caller.Manifest, nil), -1) {
		if name := string(match[1]) + string(match[2]); exports.GetFields()[name] == nil && !slices.Contains(missing, name) {
			missing = append(missing, name)
			in.warn(fmt.Sprintf("${%s.outputs.%s} is null, since the sub-program has no such output. It has: %s", in.request.Name, name,
				cmp.Or(strings.Join(slices.Sorted(maps.Keys(exports.GetFields())), ", "), "none")))
		}
	}
}

var commentLine = regexp.MustCompile(`(?m)^[ \t]*#.*`)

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
