package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/checkout"
	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/program"
)

// Typed is a package with one component, whose inputs are a program's declared config.
// As JSON it is the package's parameter, which generated SDKs and state keep.
type Typed struct {
	Name        string       `json:"name"`
	Source      string       `json:"source"`
	Description string       `json:"description,omitempty"`
	Inputs      []typedInput `json:"inputs"`
}

type typedInput struct {
	Name string `json:"name"`
	// Key is the config key that the input sets.
	Key         string `json:"key"`
	Type        string `json:"type"`
	ItemType    string `json:"itemType,omitempty"`
	Secret      bool   `json:"secret,omitempty"`
	Required    bool   `json:"required,omitempty"`
	Description string `json:"description,omitempty"`
}

var (
	separators  = regexp.MustCompile(`[^A-Za-z0-9]+`)
	packageName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)*$`)
	// reservedNames mean something else in a generated class.
	reservedNames = append([]string{"id", "urn", "opts", "resourceName"}, component.OutputNames...)
)

// Describe makes the typed package of a program, which source names. With no name, the package takes the program's.
func Describe(opened *checkout.Checkout, source, name string) (*Typed, error) {
	declared := opened.Program
	name = cmp.Or(name, strings.Trim(strings.ToLower(separators.ReplaceAllString(declared.Name(), "-")), "-"))
	if !packageName.MatchString(name) || name == Name || name == "pulumi" {
		return nil, fmt.Errorf("%q cannot be a package's name: give another, of lower-case letters, digits and hyphens", name)
	}
	// The source ends up in the SDK and in state, so it must not hold credentials.
	if !opened.Ref.IsLocal() {
		source = opened.Ref.String()
	}
	typed := &Typed{Name: name, Source: source}
	if description := declared.Project.Description; description != nil {
		typed.Description = *description
	}
	taken := slices.Clone(reservedNames)
	for _, parameter := range declared.Parameters {
		key := declared.Key(parameter)
		if key.Namespace() == "pulumi" {
			continue
		}
		input := typedInput{
			Key: key.String(), Type: parameter.Type, ItemType: parameter.ItemType,
			Secret: parameter.Secret, Required: parameter.Required, Description: parameter.Description,
		}
		if key.Namespace() == declared.Name() {
			input.Key = key.Name()
		}
		for input.Name = identifier(input.Key); slices.Contains(taken, input.Name); {
			input.Name += "Value"
		}
		taken, typed.Inputs = append(taken, input.Name), append(typed.Inputs, input)
	}
	return typed, nil
}

// identifier spells a config key in camel case: aws:region becomes awsRegion.
func identifier(key string) string {
	var name string
	for _, word := range separators.Split(key, -1) {
		if word != "" {
			name += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	if name == "" || name[0] <= '9' {
		return "value" + name
	}
	return strings.ToLower(name[:1]) + name[1:]
}

func decodeTyped(parameter []byte) (*Typed, error) {
	var typed Typed
	if err := json.Unmarshal(parameter, &typed); err != nil {
		return nil, fmt.Errorf("the package's parameter is damaged, so generate its SDK again: %w", err)
	}
	return &typed, nil
}

func (t *Typed) token() string { return t.Name + ":index:Program" }

// version is a hash of the source and the inputs. The engine keeps one default provider for a name and a version, so
// two packages of the same name in one stack need different versions.
func (t *Typed) version() string {
	const patches = 100_000
	identity := t.Source
	for _, input := range t.Inputs {
		identity += "\x00" + input.Name + "\x00" + input.Key
	}
	return fmt.Sprintf("1.0.%d", crc32.ChecksumIEEE([]byte(identity))%patches)
}

// Schema describes the package to Pulumi's generators.
func (t *Typed) Schema() schema.PackageSpec {
	resource := programResource(cmp.Or(t.Description, "The program "+t.Name+", as a component."))
	for _, input := range t.Inputs {
		resource.InputProperties[input.Name] = schema.PropertySpec{
			TypeSpec: typeSpec(input.Type, input.ItemType), Secret: input.Secret, Description: input.Description,
		}
		if input.Required {
			resource.RequiredInputs = append(resource.RequiredInputs, input.Name)
		}
	}
	// Encoding strings and booleans cannot fail.
	parameter, _ := json.Marshal(t)
	return schema.PackageSpec{
		Name: t.Name, Version: t.version(),
		Resources: map[string]schema.ResourceSpec{t.token(): resource},
		Parameterization: &schema.ParameterizationSpec{
			BaseProvider: schema.BaseProviderSpec{Name: Name, Version: Version}, Parameter: parameter,
		},
	}
}

func typeSpec(kind, itemKind string) schema.TypeSpec {
	switch kind {
	case "":
		return anyType
	case program.TypeArray:
		return schema.TypeSpec{Type: kind, Items: new(typeSpec(itemKind, ""))}
	case program.TypeObject:
		return anyMap
	}
	return schema.TypeSpec{Type: kind}
}

// programInputs turns a typed component's inputs into those of the Program that it stands for.
func (t *Typed) programInputs(inputs *structpb.Struct) (*structpb.Struct, error) {
	config := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	untyped := map[string]*structpb.Value{"source": structpb.NewStringValue(t.Source), "config": structpb.NewStructValue(config)}
	for name, value := range inputs.GetFields() {
		i := slices.IndexFunc(t.Inputs, func(input typedInput) bool { return input.Name == name })
		switch {
		case i >= 0:
			config.Fields[t.Inputs[i].Key] = value
		case name == component.CallersInput:
			untyped[name] = value
		case !slices.Contains(component.OutputNames, name):
			return nil, fmt.Errorf("%s has no input %s: generate its SDK again if the program has changed", t.token(), name)
		}
	}
	return &structpb.Struct{Fields: untyped}, nil
}
