package yaml

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/samber/lo"
)

// The interpreter puts a value into text with Go's %v, which writes 25000000 as 2.5e+07 and a null as <nil>.
// It has no hook for that, so each such text becomes an expression that formats its values with the interpreter's own functions.

// nullSummary matches the error that asText provokes for a null in a text. explainNulls rewords it for the user.
var nullSummary = regexp.MustCompile(`fn::fromBase64 unable to decode !(.*)!, error: illegal base64 data at input byte 0`)

func explainNulls(output string) string {
	return nullSummary.ReplaceAllString(output, "$${$1} has no value, so it cannot be part of a text")
}

// explainingLog applies explainNulls to the errors that the interpreter sends straight to the engine.
type explainingLog struct{ pulumi.Log }

func (l explainingLog) Error(message string, args *pulumi.LogArgs) error {
	return l.Log.Error(explainNulls(message), args)
}

// textFormatter rewrites the texts of one program or component.
type textFormatter struct {
	names
	// numbers has each numeric config value as it was typed. texts says which config values are strings.
	numbers map[string]string
	texts   map[string]bool
	dryRun  bool
	// unknown caches the results of mayBeUnknown.
	unknown map[string]bool
}

func formatTexts(template ast.Template, run pulumi.RunInfo, config resource.PropertyMap) {
	f := textFormatter{names: namesOf(template), numbers: map[string]string{}, texts: map[string]bool{}, dryRun: run.DryRun, unknown: map[string]bool{}}
	for key, value := range config {
		name := strings.TrimPrefix(string(key), run.Project+":")
		if f.texts[name] = value.IsString() || (value.IsSecret() && value.SecretValue().Element.IsString()); value.IsNumber() {
			f.numbers[name] = run.Config[string(key)]
		}
	}
	for _, root := range rootsOf(template) {
		*root = f.rewrite(*root)
	}
}

// rewrite returns the expression to use instead of expr. Lists, maps and calls are modified in place.
func (f textFormatter) rewrite(expr ast.Expr) ast.Expr {
	switch expr := expr.(type) {
	case *ast.InterpolateExpr:
		return f.rewriteText(expr)
	case *ast.ListExpr:
		for i, element := range expr.Elements {
			expr.Elements[i] = f.rewrite(element)
		}
	case *ast.ObjectExpr:
		for i := 0; expr != nil && i < len(expr.Entries); i++ {
			entry := &expr.Entries[i]
			entry.Key, entry.Value = f.rewrite(entry.Key), f.rewrite(entry.Value)
		}
	// These two calls copy their argument's type when they are built, so they are built again and not modified.
	case *ast.SecretExpr:
		return ast.SecretSyntax(positionOf(expr), expr.Name(), f.rewrite(expr.Value))
	case *ast.UnsecretExpr:
		return ast.UnsecretSyntax(positionOf(expr), expr.Name(), f.rewrite(expr.Value))
	case ast.BuiltinExpr:
		f.rewriteArguments(expr)
	}
	return expr
}

// rewriteArguments rewrites the arguments of any built-in function. A call holds each argument twice, in Args and in a
// named field, so reflection finds the field to update.
func (f textFormatter) rewriteArguments(call ast.BuiltinExpr) {
	arguments := []ast.Expr{call.Args()}
	if list, isList := call.Args().(*ast.ListExpr); isList {
		arguments = list.Elements
	}
	for i, before := range arguments {
		arguments[i] = f.rewrite(before)
		for field, value := range reflect.ValueOf(call).Elem().Fields() {
			if field.Type == reflect.TypeFor[ast.Expr]() && before != nil && value.Interface() == any(before) {
				value.Set(reflect.ValueOf(arguments[i]))
			}
		}
	}
}

func positionOf(expr ast.Expr) *syntax.ObjectNode { return syntax.ObjectSyntax(expr.Syntax().Syntax()) }

func (f textFormatter) rewriteText(text *ast.InterpolateExpr) ast.Expr {
	pieces, isNeeded := ast.List(), false
	for _, part := range text.Parts {
		if pieces.Elements = append(pieces.Elements, ast.String(part.Text)); part.Value == nil {
			continue
		}
		// A copy keeps the place in the source, for errors.
		plain, path := *text, f.resolve(part.Value)
		plain.Parts = []ast.Interpolation{{Value: part.Value}}
		switch digits := f.integerAt(path); {
		case digits != "":
			pieces.Elements, isNeeded = append(pieces.Elements, ast.String(digits)), true
		case f.isText(path):
			pieces.Elements = append(pieces.Elements, &plain)
		default:
			pieces.Elements, isNeeded = append(pieces.Elements, f.asText(&plain)...), true
		}
	}
	if !isNeeded {
		return text
	}
	// The type checker and the sort read the join's arguments, which hold the original text. Evaluation reads pieces.
	nothing := ast.String("")
	return ast.JoinSyntax(positionOf(text), ast.String("fn::join"), ast.List(nothing, text), nothing, pieces)
}

var integer = regexp.MustCompile(`^-?[1-9]\d*$`)

// integerAt gives the digits of an integer in config or in a variable, since a float64 holds only 15 of them.
func (f textFormatter) integerAt(path *ast.PropertyAccess) string {
	root := path.RootName()
	typed := f.numbers[root]
	if number, isNumber := f.variables[root].(*ast.NumberExpr); isNumber {
		if written, isYAML := number.Syntax().Syntax().(encoding.YAMLSyntax); isYAML && written.Node != nil {
			typed = written.Value
		}
	}
	if len(path.Accessors) > 1 || f.resources[root] != nil {
		return ""
	}
	return integer.FindString(typed)
}

// isText reports whether a reference is known to be a string, and so needs no formatting.
func (f textFormatter) isText(path *ast.PropertyAccess) bool {
	root := path.RootName()
	if len(path.Accessors) > 1 {
		member, _ := keyOf(path.Accessors[1])
		return len(path.Accessors) == 2 && f.resources[root] != nil && (member == "id" || member == "urn")
	}
	switch f.variables[root].(type) {
	case *ast.StringExpr, *ast.InterpolateExpr, *ast.JoinExpr, *ast.ReadFileExpr, *ast.ToJSONExpr, *ast.ToBase64Expr:
		return true
	}
	return f.texts[root] && f.resources[root] == nil
}

// mayBeUnknown reports whether root depends on a managed resource. A preview may then see a null where the update will see a value.
func (f textFormatter) mayBeUnknown(root string) bool {
	if res := f.resources[root]; res != nil {
		return res.Get.Id == nil && res.Type.GetValue() != "pulumi:pulumi:StackReference"
	}
	if _, seen := f.unknown[root]; !seen {
		f.unknown[root] = false
		for reference := range referencesIn(f.variables[root]) {
			if f.mayBeUnknown(reference.path.RootName()) {
				f.unknown[root] = true
			}
		}
	}
	return f.unknown[root]
}

// asText returns the expressions that format one interpolated value. They write JSON where the interpreter would write
// an exponent or <nil>, and they fail for a null.
func (f textFormatter) asText(plain *ast.InterpolateExpr) []ast.Expr {
	path := plain.Parts[0].Value
	// Only the parser can give a reference a source position, so parse a placeholder and replace its path.
	value, _ := ast.ParseExpr(syntax.StringSyntax(plain.Syntax().Syntax(), "${placeholder}"))
	value.(*ast.SymbolExpr).Property = path
	position := positionOf(plain)
	asJSON := ast.ToJSONSyntax(position, ast.String("fn::toJSON"), value)
	choose := func(index, values ast.Expr) ast.Expr {
		return ast.SelectSyntax(position, ast.String("fn::select"), ast.List(index, values), index, values)
	}
	// YAML has no conditional, so equality is tested by counting a map's entries: equal keys collapse into one.
	distinct := func(keys ...ast.Expr) ast.Expr {
		entries := lo.Map(keys, func(key ast.Expr, _ int) ast.ObjectProperty { return ast.ObjectProperty{Key: key, Value: ast.Null()} })
		return ast.LengthSyntax(position, ast.String("fn::length"), ast.Object(entries...))
	}
	before := func(separator string, text ast.Expr) ast.Expr {
		return choose(ast.Number(0), ast.Split(ast.String(separator), text))
	}
	// The first character of a value's JSON tells its type.
	ifFirstIs := func(character string, then, otherwise ast.Expr) ast.Expr {
		return choose(distinct(ast.String(character), before("", asJSON)), ast.List(ast.Null(), then, otherwise))
	}
	formatted := choose(distinct(plain, before("e+", plain), before("<nil>", plain)), ast.List(ast.Null(), plain, asJSON, asJSON))
	pieces := []ast.Expr{ifFirstIs(`"`, plain, formatted)}
	if f.dryRun && f.mayBeUnknown(path.RootName()) {
		return pieces
	}
	// For a null, fail by decoding invalid base64: fn::fromBase64 is the only function whose error quotes its argument,
	// and so can name the reference.
	nullCheck := ifFirstIs("n", ast.String("!"+path.String()+"!"), ast.String(""))
	return append(pieces, ast.FromBase64Syntax(position, ast.String("fn::fromBase64"), nullCheck))
}
