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

// nullSummary matches the error that a null in text causes, which nullCause turns into ours.
var nullSummary = regexp.MustCompile(`fn::fromBase64 unable to decode !(.*)!, error: illegal base64 data at input byte 0`)

func nullCause(output string) string {
	return nullSummary.ReplaceAllString(output, "$${$1} has no value, so it cannot be part of a text")
}

// explainingLog applies nullCause to the errors that the interpreter sends straight to the engine.
type explainingLog struct{ pulumi.Log }

func (l explainingLog) Error(message string, args *pulumi.LogArgs) error {
	return l.Log.Error(nullCause(message), args)
}

// textFormatter rewrites the texts of one program or component.
type textFormatter struct {
	names
	// numbers has the text of each config value that is a plain number, and texts the keys whose values are text.
	numbers map[string]string
	texts   map[string]bool
	dryRun  bool
	// late remembers the answers of mayComeLater.
	late map[string]bool
}

func formatTexts(template ast.Template, run pulumi.RunInfo, config resource.PropertyMap) {
	f := textFormatter{names: namesOf(template), numbers: map[string]string{}, texts: map[string]bool{}, dryRun: run.DryRun, late: map[string]bool{}}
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

// rewrite returns what takes an expression's place. It changes lists, maps and calls where they are.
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
	// The type of these two is that of their argument, which the type checker must have seen.
	case *ast.SecretExpr:
		return ast.SecretSyntax(placeOf(expr), expr.Name(), f.rewrite(expr.Value))
	case *ast.UnsecretExpr:
		return ast.UnsecretSyntax(placeOf(expr), expr.Name(), f.rewrite(expr.Value))
	case ast.BuiltinExpr:
		f.rewriteArguments(expr)
	}
	return expr
}

// rewriteArguments serves every function: each has its arguments both as they were written, and in fields of its own.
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

func placeOf(expr ast.Expr) *syntax.ObjectNode { return syntax.ObjectSyntax(expr.Syntax().Syntax()) }

func (f textFormatter) rewriteText(text *ast.InterpolateExpr) ast.Expr {
	pieces, isNeeded := ast.List(), false
	for _, part := range text.Parts {
		if pieces.Elements = append(pieces.Elements, ast.String(part.Text)); part.Value == nil {
			continue
		}
		// A copy keeps the place in the source, for errors.
		usual, path := *text, f.resolve(part.Value)
		usual.Parts = []ast.Interpolation{{Value: part.Value}}
		switch digits := f.integerAt(path); {
		case digits != "":
			pieces.Elements, isNeeded = append(pieces.Elements, ast.String(digits)), true
		case f.isText(path):
			pieces.Elements = append(pieces.Elements, &usual)
		default:
			pieces.Elements, isNeeded = append(pieces.Elements, f.asText(&usual)...), true
		}
	}
	if !isNeeded {
		return text
	}
	// The type checker and the order of evaluation go by the arguments, which have the text as it was.
	nothing := ast.String("")
	return ast.JoinSyntax(placeOf(text), ast.String("fn::join"), ast.List(nothing, text), nothing, pieces)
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

// isText spares the usual references the cost of being formatted.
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

// mayComeLater reports whether a preview may see a null where the update will see a value: that of a resource that it changes.
func (f textFormatter) mayComeLater(root string) bool {
	if res := f.resources[root]; res != nil {
		return res.Get.Id == nil && res.Type.GetValue() != "pulumi:pulumi:StackReference"
	}
	if _, seen := f.late[root]; !seen {
		f.late[root] = false
		for reference := range referencesIn(f.variables[root]) {
			if f.mayComeLater(reference.path.RootName()) {
				f.late[root] = true
			}
		}
	}
	return f.late[root]
}

// asText gives the pieces that fail for a null, and that spell a value as JSON where the interpreter would write an exponent or <nil>.
func (f textFormatter) asText(usual *ast.InterpolateExpr) []ast.Expr {
	path := usual.Parts[0].Value
	// Only parsing gives a reference its place in the source.
	value, _ := ast.ParseExpr(syntax.StringSyntax(usual.Syntax().Syntax(), "${placeholder}"))
	value.(*ast.SymbolExpr).Property = path
	place := placeOf(usual)
	asJSON := ast.ToJSONSyntax(place, ast.String("fn::toJSON"), value)
	choose := func(index, values ast.Expr) ast.Expr {
		return ast.SelectSyntax(place, ast.String("fn::select"), ast.List(index, values), index, values)
	}
	// The interpreter has no condition, but a map has fewer entries if some of its keys are equal.
	distinct := func(keys ...ast.Expr) ast.Expr {
		entries := lo.Map(keys, func(key ast.Expr, _ int) ast.ObjectProperty { return ast.ObjectProperty{Key: key, Value: ast.Null()} })
		return ast.LengthSyntax(place, ast.String("fn::length"), ast.Object(entries...))
	}
	before := func(separator string, text ast.Expr) ast.Expr {
		return choose(ast.Number(0), ast.Split(ast.String(separator), text))
	}
	// The first character of its JSON tells a value's kind.
	ifFirstIs := func(character string, then, otherwise ast.Expr) ast.Expr {
		return choose(distinct(ast.String(character), before("", asJSON)), ast.List(ast.Null(), then, otherwise))
	}
	sound := choose(distinct(usual, before("e+", usual), before("<nil>", usual)), ast.List(ast.Null(), usual, asJSON, asJSON))
	pieces := []ast.Expr{ifFirstIs(`"`, usual, sound)}
	if f.dryRun && f.mayComeLater(path.RootName()) {
		return pieces
	}
	// Only this function's error quotes its argument.
	refusal := ifFirstIs("n", ast.String("!"+path.String()+"!"), ast.String(""))
	return append(pieces, ast.FromBase64Syntax(place, ast.String("fn::fromBase64"), refusal))
}
