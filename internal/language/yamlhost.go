package language

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// yamlRequest is what the launcher tells the process that interprets a YAML program.
type yamlRequest struct {
	Source yamlSource
	Loader string
	Run    pulumi.RunInfo
}

// ServeYAML runs the YAML program or plugin that input describes, and returns the process's exit status.
func ServeYAML(ctx context.Context, input io.Reader) int {
	var request yamlRequest
	err := json.NewDecoder(input).Decode(&request)
	if err == nil {
		err = request.serve(ctx)
	}
	if err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "error:", err)
		}
		return reportedExitCode
	}
	return 0
}

var errReported = errors.New("already reported")

func (r yamlRequest) serve(ctx context.Context) error {
	config, err := json.Marshal(r.Run.Config)
	if err != nil {
		return err
	}
	template, warnings, err := r.Source.load([]string{
		pulumi.EnvOrganization + "=" + r.Run.Organization,
		pulumi.EnvProject + "=" + r.Run.Project,
		pulumi.EnvStack + "=" + r.Run.Stack,
		pulumi.EnvPulumiRootDirectory + "=" + r.Run.RootDirectory,
		pulumi.EnvConfig + "=" + string(config),
	})
	if err != nil {
		return err
	}
	report := template.NewDiagnosticWriter(os.Stderr, 0, false)
	if err := report.WriteDiagnostics(warnings.HCL()); err != nil {
		return err
	}
	schemas, err := schema.NewLoaderClient(r.Loader)
	if err != nil {
		return err
	}
	loader := pulumiyaml.NewPackageLoaderFromSchemaLoader(schema.NewCachedLoader(schemas))
	defer loader.Close()
	if r.Source.IsPlugin {
		return serveYAMLComponents(template, loader, r.Run.EngineAddr)
	}

	program, err := pulumi.NewContext(ctx, r.Run)
	if err != nil {
		return err
	}
	defer func() { _ = program.Close() }()
	err = pulumi.RunWithContext(program, func(program *pulumi.Context) error {
		return pulumiyaml.RunTemplate(program, template, typedConfig(template, r.Run), loader)
	})
	if diags, ok := pulumiyaml.HasDiagnostics(err); ok {
		if err := report.WriteDiagnostics(diags.Unshown().HCL()); err != nil || !diags.HasErrors() {
			return err
		}
		return errReported
	}
	return err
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
