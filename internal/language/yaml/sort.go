package yaml

import (
	"encoding/base64"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"
)

// onePassThreshold is the fewest declarations for which sortInOnePass is worth its extra call to the engine.
const onePassThreshold = 200

// sortInOnePass makes the interpreter's topological sort linear instead of quadratic. The sort walks depth first from
// each unvisited declaration, and lists all declarations again before each walk. Its first walk starts at the `pulumi`
// block, so we make that block depend on every declaration, and one walk finds them all in the same order. The block
// is then evaluated last, so the caller must check the returned requiredVersion before it runs the program.
func sortInOnePass(template *ast.TemplateDecl) (requiredVersion string) {
	var keys []*ast.StringExpr
	for _, entry := range template.Resources.Entries {
		keys = append(keys, entry.Key)
	}
	for _, entry := range template.Variables.Entries {
		keys = append(keys, entry.Key)
	}
	required, isText := template.Pulumi.RequiredVersion.(*ast.StringExpr)
	if len(keys) < onePassThreshold || (template.Pulumi.RequiredVersion != nil && !isText) {
		return ""
	}
	anyVersion := ast.String(base64.StdEncoding.EncodeToString([]byte(">=0.0.0")))
	needs := []ast.Expr{anyVersion}
	for _, key := range keys {
		// Only the parser can give a reference a source position, so parse a placeholder and replace its name.
		reference, _ := ast.ParseExpr(syntax.StringSyntax(key.Syntax().Syntax(), "${placeholder}"))
		reference.(*ast.SymbolExpr).Property.Accessors[0] = &ast.PropertyName{Name: key.Value}
		needs = append(needs, reference)
	}
	// The sort reads a function's arguments, but evaluation reads Value. So the block depends on everything, and accepts any version.
	block := ast.FromBase64Syntax(syntax.Object(), ast.String("fn::fromBase64"), ast.List(needs...))
	block.Value, template.Pulumi.RequiredVersion = anyVersion, block
	return required.GetValue()
}
