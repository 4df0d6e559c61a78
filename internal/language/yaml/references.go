package yaml

import (
	"iter"
	"slices"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/samber/lo"
)

// reference is one ${...}.
type reference struct {
	path *ast.PropertyAccess
	// inText is set if it is part of a longer text.
	inText bool
}

// rootsOf returns pointers to the top-level expressions of a template's variables, resources and outputs. Some expressions are nil.
func rootsOf(template ast.Template) (roots []*ast.Expr) {
	variables, outputs := template.GetVariables().Entries, template.GetOutputs().Entries
	for i := range variables {
		roots = append(roots, &variables[i].Value)
	}
	for _, entry := range template.GetResources().Entries {
		if res := entry.Value; res != nil {
			roots = append(roots, &res.Properties.Expr, &res.Get.Id)
			for i := 0; res.Properties.PropertyMap != nil && i < len(res.Properties.PropertyMap.Entries); i++ {
				roots = append(roots, &res.Properties.PropertyMap.Entries[i].Value)
			}
		}
	}
	for i := range outputs {
		roots = append(roots, &outputs[i].Value)
	}
	return roots
}

func referencesOf(template ast.Template) iter.Seq[reference] {
	return referencesIn(lo.FromSlicePtr(rootsOf(template))...)
}

func referencesIn(roots ...ast.Expr) iter.Seq[reference] {
	return func(yield func(reference) bool) {
		for pending := slices.Clone(roots); len(pending) > 0; pending = pending[1:] {
			switch expr := pending[0].(type) {
			case *ast.ListExpr:
				pending = append(pending, expr.Elements...)
			case *ast.ObjectExpr:
				for i := 0; expr != nil && i < len(expr.Entries); i++ {
					pending = append(pending, expr.Entries[i].Key, expr.Entries[i].Value)
				}
			case ast.BuiltinExpr:
				pending = append(pending, expr.Args())
			case *ast.SymbolExpr:
				if !yield(reference{path: expr.Property}) {
					return
				}
			case *ast.InterpolateExpr:
				for _, part := range expr.Parts {
					if part.Value != nil && !yield(reference{path: part.Value, inText: true}) {
						return
					}
				}
			}
		}
	}
}

// names are what a reference can start with, besides config.
type names struct {
	resources map[string]*ast.ResourceDecl
	variables map[string]ast.Expr
}

func namesOf(template ast.Template) names {
	n := names{resources: map[string]*ast.ResourceDecl{}, variables: map[string]ast.Expr{}}
	for _, entry := range template.GetResources().Entries {
		n.resources[entry.Key.GetValue()] = entry.Value
	}
	for _, entry := range template.GetVariables().Entries {
		n.variables[entry.Key.GetValue()] = entry.Value
	}
	return n
}

// resolve follows variables that are only an alias of another reference.
func (n names) resolve(path *ast.PropertyAccess) *ast.PropertyAccess {
	// The loop is bounded in case of a cycle, which the interpreter reports.
	for range len(n.variables) {
		alias, isAlias := n.variables[path.RootName()].(*ast.SymbolExpr)
		if !isAlias {
			break
		}
		path = &ast.PropertyAccess{Accessors: slices.Concat(alias.Property.Accessors, path.Accessors[1:])}
	}
	return path
}

// keyOf returns the key of a .name or ["name"] accessor. It reports false for a list index.
func keyOf(accessor ast.PropertyAccessor) (key string, isKey bool) {
	switch accessor := accessor.(type) {
	case *ast.PropertyName:
		return accessor.Name, true
	case *ast.PropertySubscript:
		key, isKey = accessor.Index.(string)
	}
	return key, isKey
}
