package yaml

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const programType = "stackyard:index:Program"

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

// checkProgramReferences catches ${db.url} for ${db.outputs.url}, which the interpreter would deploy as "<nil>".
// In the caller's own outputs it is only a warning, so that a stack with sound resources can still be updated.
func (p *parsed) checkProgramReferences() error {
	programs := programNames(p.template)
	for _, file := range p.files {
		top, ok := file.(*syntax.ObjectNode)
		for i := 0; ok && len(programs) > 0 && i < top.Len(); i++ {
			section := top.Index(i)
			if !slices.Contains([]string{"resources", "variables", "outputs"}, section.Key.Value()) {
				continue
			}
			for path := range referencesIn(section.Value) {
				if len(path.Accessors) < 2 || !programs[path.RootName()] || isProgramMember(path.Accessors[1]) {
					continue
				}
				mistake := fmt.Sprintf("${%s} has no value: a sub-program's exports are under outputs, as in ${%s.outputs.NAME}", path, path.RootName())
				if section.Key.Value() != "outputs" {
					return errors.New(mistake)
				}
				p.warnings.Extend(syntax.Warning(nil, mistake, ""))
			}
		}
	}
	return nil
}

// programNames are those of the sub-programs' resources, and of the variables that stand for one.
func programNames(template *ast.TemplateDecl) map[string]bool {
	names := map[string]bool{}
	for _, entry := range template.Resources.Entries {
		if entry.Value != nil && entry.Value.Type.GetValue() == programType {
			names[entry.Key.GetValue()] = true
		}
	}
	// A variable may stand for one that comes after it.
	for known := 0; known < len(names); {
		known = len(names)
		for _, entry := range template.Variables.Entries {
			if symbol, ok := entry.Value.(*ast.SymbolExpr); ok && len(symbol.Property.Accessors) == 1 && names[symbol.Property.RootName()] {
				names[entry.Key.GetValue()] = true
			}
		}
	}
	return names
}

func isProgramMember(accessor ast.PropertyAccessor) bool {
	var name string
	switch accessor := accessor.(type) {
	case *ast.PropertyName:
		name = accessor.Name
	case *ast.PropertySubscript:
		name, _ = accessor.Index.(string)
	}
	return slices.Contains(programMembers, name)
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
