package yaml

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"

	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// mistyped finds a top-level key that is nearly meant, which the interpreter would skip in silence.
func mistyped(template *ast.TemplateDecl, meant string) *syntax.StringNode {
	top, ok := template.Syntax().(*syntax.ObjectNode)
	for i := 0; ok && i < top.Len(); i++ {
		key := top.Index(i).Key
		if !strings.EqualFold(key.Value(), meant) && suggest.Nearest(key.Value(), meant) != "" {
			return key
		}
	}
	return nil
}

// checkResourcesKey refuses a mistyped "resources", since the update would delete them all.
func checkResourcesKey(template *ast.TemplateDecl) error {
	if key := mistyped(template, "resources"); key != nil && len(template.Resources.Entries) == 0 {
		return fmt.Errorf("the key %q means nothing, so the program has no resources: write resources, or remove it", key.Value())
	}
	return nil
}

func checkOutputsKey(template *ast.TemplateDecl) syntax.Diagnostics {
	if key := mistyped(template, "outputs"); key != nil && len(template.Outputs.Entries) == 0 {
		return syntax.Diagnostics{syntax.Warning(key.Syntax().Range(),
			fmt.Sprintf("the key %q means nothing, so the program has no outputs", key.Value()), "Write outputs, or remove it.")}
	}
	return nil
}
