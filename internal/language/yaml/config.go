package yaml

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// addPathKeys adds a config entry for each declared key that is a path, such as db.size. Pulumi stores that value
// inside the object db, but the interpreter looks the key up as it is written.
func addPathKeys(template *ast.TemplateDecl, run *pulumi.RunInfo) {
	for _, entry := range template.Config.Entries {
		key, err := program.ParseKey(run.Project, entry.Key.Value)
		if _, given := run.Config[key.String()]; err != nil || given {
			continue
		}
		outer, isPath := program.Enclosing(key)
		object := program.Config{outer: {Text: run.Config[outer.String()]}}
		if inner, found := object.At(key); isPath && found {
			run.Config[key.String()] = inner.Text
			if slices.Contains(run.ConfigSecretKeys, outer.String()) {
				run.ConfigSecretKeys = append(run.ConfigSecretKeys, key.String())
			}
		}
	}
}

// typedConfig gives each config value, which arrives as text, the type that the program declares.
func typedConfig(template *ast.TemplateDecl, run pulumi.RunInfo) resource.PropertyMap {
	declared := map[string]*ast.ConfigParamDecl{}
	for _, entry := range slices.Concat(template.Configuration.Entries, template.Config.Entries) {
		declared[strings.TrimPrefix(entry.Key.Value, run.Project+":")] = entry.Value
	}
	values := resource.PropertyMap{}
	for key, text := range run.Config {
		value := resource.NewPropertyValue(parseConfigText(text, declaredType(declared[strings.TrimPrefix(key, run.Project+":")])))
		if slices.Contains(run.ConfigSecretKeys, key) {
			value = resource.MakeSecret(value)
		}
		values[resource.PropertyKey(key)] = value
	}
	return values
}

// declaredType is in lower case, and empty when neither a type nor a default tells it.
func declaredType(declaration *ast.ConfigParamDecl) string {
	if declaration == nil {
		return ""
	}
	if declaration.Type != nil {
		return strings.ToLower(declaration.Type.Value)
	}
	for _, example := range []ast.Expr{declaration.Default, declaration.Value} {
		switch example.(type) {
		case *ast.StringExpr, *ast.InterpolateExpr:
			return "string"
		case *ast.NumberExpr:
			return "number"
		case *ast.BooleanExpr:
			return "boolean"
		}
	}
	return ""
}

// parseConfigText reads text of no declared type as Pulumi does, as a number, a boolean or JSON,
// but only where nothing is lost: 3 is a number, while 007, 1e3 and 1.10 stay text.
func parseConfigText(text, declared string) any {
	number, numberErr := strconv.ParseFloat(text, 64)
	truth, truthErr := strconv.ParseBool(text)
	var structured any
	switch {
	case declared == "string":
		return text
	case numberErr == nil && (declared == "number" || declared == "integer"):
		return number
	case truthErr == nil && (declared == "boolean" || text == strconv.FormatBool(truth)):
		return truth
	case numberErr == nil && json.Valid([]byte(text)) && text == strconv.FormatFloat(number, 'f', -1, 64):
		return number
	case strings.IndexAny(strings.TrimSpace(text), "[{") == 0 && json.Unmarshal([]byte(text), &structured) == nil:
		return structured
	}
	return text
}
