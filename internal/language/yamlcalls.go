package language

import (
	"fmt"
	"iter"
	"slices"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const programType = OwnPackage + ":index:Program"

// programMembers are all that a reference can take from a sub-program's resource.
var programMembers = []string{"outputs", "revision", "secretOutputs", "urn", "id"}

// respellStacks gives sub-programs the type that has a schema, which the interpreter cannot do without.
func respellStacks(template *ast.TemplateDecl) {
	for _, entry := range template.Resources.Entries {
		if entry.Value != nil && entry.Value.Type.GetValue() == string(resource.RootStackType) {
			entry.Value.Type.Value = programType
		}
	}
}

// checkProgramReferences refuses ${db.url} for ${db.outputs.url}, which the interpreter would deploy as "<nil>".
func checkProgramReferences(template *ast.TemplateDecl) error {
	programs := map[string]bool{}
	for _, entry := range template.Resources.Entries {
		if entry.Value != nil && entry.Value.Type.GetValue() == programType {
			programs[entry.Key.GetValue()] = true
		}
	}
	top, ok := template.Syntax().(*syntax.ObjectNode)
	for i := 0; ok && len(programs) > 0 && i < top.Len(); i++ {
		if section := top.Index(i); slices.Contains([]string{"resources", "variables", "outputs"}, section.Key.Value()) {
			for path := range referencesIn(section.Value) {
				if len(path.Accessors) < 2 || !programs[path.RootName()] {
					continue
				}
				if member, named := path.Accessors[1].(*ast.PropertyName); named && !slices.Contains(programMembers, member.Name) {
					return fmt.Errorf("${%s} would be null: a sub-program's exports are under outputs, as in ${%s.outputs.NAME}", path, path.RootName())
				}
			}
		}
	}
	return nil
}

// referencesIn gives each ${...} in the values below a node.
func referencesIn(node syntax.Node) iter.Seq[*ast.PropertyAccess] {
	return func(yield func(*ast.PropertyAccess) bool) {
		for pending := []syntax.Node{node}; len(pending) > 0; pending = pending[1:] {
			switch node := pending[0].(type) {
			case *syntax.ListNode:
				for i := range node.Len() {
					pending = append(pending, node.Index(i))
				}
			case *syntax.ObjectNode:
				for i := range node.Len() {
					pending = append(pending, node.Index(i).Value)
				}
			case *syntax.StringNode:
				text, _ := ast.InterpolateSyntax(node)
				for i := 0; text != nil && i < len(text.Parts); i++ {
					if path := text.Parts[i].Value; path != nil && !yield(path) {
						return
					}
				}
			}
		}
	}
}
