package promises_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func sdkNames(t *testing.T) surface {
	m := testkit.New(t)
	m.Env["PYTHONPATH"], m.Env["PYTHONDONTWRITEBYTECODE"] = testkit.Repo("sdk", "python"), "1"
	found := goNames(t)
	for _, names := range []testkit.Output{
		m.Succeed(m.Program(testkit.Tool(t, "python", "bin", "python"), "-c", pythonNames)),
		m.Succeed(m.Program("node", "-e", typeScriptNames, testkit.Repo("sdk", "nodejs"))),
	} {
		maps.Copy(found, testkit.Decode[surface](t, names))
	}
	return found
}

// A parameter's name and its place are both public.
const pythonNames = `
import inspect, json, stackyard
found = {}
for name in stackyard.__all__:
    owner, subject = getattr(stackyard, name), "python stackyard." + name
    found[subject] = {}
    for member, kind in inspect.get_annotations(owner).items():
        found[f"{subject}.{member}"] = {"is": kind}
    for member, function in vars(owner).items():
        if inspect.isfunction(function) and (member == "__init__" or member[0] != "_"):
            parameters = list(inspect.signature(function).parameters.values())[1:]
            found[f"{subject}.{member}"] = {"needs": [p.name for p in parameters if p.default is p.empty]}
            for place, p in enumerate(parameters):
                found[f"{subject}.{member}({place})"] = {"is": f"{p.name}: {p.annotation}"}
print(json.dumps(found))
`

const typeScriptNames = `
const ts = require("typescript"), sdk = process.argv[1], {name, types} = require(sdk + "/package.json");
const file = ts.createSourceFile(types, fs.readFileSync(path.join(sdk, types), "utf8"), ts.ScriptTarget.Latest, true);
const found = {}, required = (items) => items.filter((item) => !item.questionToken);
for (const owner of file.statements.filter((statement) => statement.name)) {
  const subject = "typescript " + name + " " + owner.name.text, members = owner.members ?? [];
  found[subject] = {needs: ts.isInterfaceDeclaration(owner) ? required(members).map((member) => member.name.text) : []};
  for (const member of members) {
    const full = subject + "." + (member.name?.text ?? "constructor"), parameters = member.parameters ?? [];
    found[full] = {is: member.type?.getText(), needs: required(parameters).map((_, place) => String(place))};
    parameters.forEach((parameter, place) => (found[full + "(" + place + ")"] = {is: parameter.type.getText()}));
  }
}
console.log(JSON.stringify(found));
`

func goNames(t *testing.T) surface {
	paths, err := filepath.Glob(testkit.Repo("sdk", "go", "*.go"))
	require.NoError(t, err)
	found := surface{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		if strings.HasSuffix(path, "_test.go") || !ast.FileExports(file) {
			continue
		}
		prefix := "go " + file.Name.Name + "."
		for part := range ast.Preorder(file) {
			switch part := part.(type) {
			case *ast.FuncDecl:
				found[prefix+typesOf(part.Recv)+part.Name.Name] = shape{Is: typesOf(part.Type.Params) + " " + typesOf(part.Type.Results)}
			case *ast.TypeSpec:
				addGoType(found, prefix+part.Name.Name, part.Type)
			}
		}
	}
	return found
}

func addGoType(found surface, subject string, definition ast.Expr) {
	structure, isStruct := definition.(*ast.StructType)
	if !isStruct {
		found[subject] = shape{Is: types.ExprString(definition)}
		return
	}
	found[subject] = shape{Is: "struct"}
	for _, field := range structure.Fields.List {
		kind := types.ExprString(field.Type)
		if len(field.Names) == 0 {
			found[subject+" embeds "+kind] = shape{}
		}
		for _, name := range field.Names {
			found[subject+"."+name.Name] = shape{Is: kind}
		}
	}
}

// typesOf leaves out the names, which no caller sees.
func typesOf(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var kinds []string
	for _, field := range fields.List {
		for range max(1, len(field.Names)) {
			kinds = append(kinds, types.ExprString(field.Type))
		}
	}
	return "(" + strings.Join(kinds, ", ") + ")"
}
