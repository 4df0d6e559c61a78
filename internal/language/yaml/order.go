package yaml

import (
	"encoding/base64"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"
)

// leastToSpeedUp spares a small program a call to the engine.
const leastToSpeedUp = 200

// sortInOnePass keeps the interpreter's sort linear. That walks depth first from each declaration in turn, and lists all
// of them again before each walk. It starts from the `pulumi` block, so if that seems to need every declaration, one walk
// finds them all, in the same order. The block then comes last, so the caller must first check any version that is returned.
func sortInOnePass(template *ast.TemplateDecl) (requiredVersion string) {
	var keys []*ast.StringExpr
	for _, entry := range template.Resources.Entries {
		keys = append(keys, entry.Key)
	}
	for _, entry := range template.Variables.Entries {
		keys = append(keys, entry.Key)
	}
	required, isText := template.Pulumi.RequiredVersion.(*ast.StringExpr)
	if len(keys) < leastToSpeedUp || (template.Pulumi.RequiredVersion != nil && !isText) {
		return ""
	}
	anyVersion := ast.String(base64.StdEncoding.EncodeToString([]byte(">=0.0.0")))
	needs := []ast.Expr{anyVersion}
	for _, key := range keys {
		// Only parsing gives a reference its place in the source.
		reference, _ := ast.ParseExpr(syntax.StringSyntax(key.Syntax().Syntax(), "${placeholder}"))
		reference.(*ast.SymbolExpr).Property.Accessors[0] = &ast.PropertyName{Name: key.Value}
		needs = append(needs, reference)
	}
	// The order goes by a function's arguments, and its value by this field.
	block := ast.FromBase64Syntax(syntax.Object(), ast.String("fn::fromBase64"), ast.List(needs...))
	block.Value, template.Pulumi.RequiredVersion = anyVersion, block
	return required.GetValue()
}
