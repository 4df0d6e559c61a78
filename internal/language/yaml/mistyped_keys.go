package yaml

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"

	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// mistypedKey returns a top-level key that looks like a misspelling of meant, or nil. The interpreter would silently ignore it.
func mistypedKey(template *ast.TemplateDecl, meant string) *syntax.StringNode {
	top, ok := template.Syntax().(*syntax.ObjectNode)
	for i := 0; ok && i < top.Len(); i++ {
		key := top.Index(i).Key
		if !strings.EqualFold(key.Value(), meant) && suggest.Nearest(key.Value(), meant) != "" {
			return key
		}
	}
	return nil
}

// checkKeys refuses a mistyped "resources" or "outputs", since the update would delete them all.
func checkKeys(template *ast.TemplateDecl) error {
	for _, section := range []struct {
		name    string
		entries int
	}{{"resources", len(template.Resources.Entries)}, {"outputs", len(template.Outputs.Entries)}} {
		if key := mistypedKey(template, section.name); key != nil && section.entries == 0 {
			return fmt.Errorf("the key %q means nothing, so the program has no %s: write %[2]s, or remove it", key.Value(), section.name)
		}
	}
	return nil
}
