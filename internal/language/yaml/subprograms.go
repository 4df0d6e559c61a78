package yaml

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const programType = "stackyard:index:Program"

// programMembers are all that a reference can take from a sub-program's resource.
var programMembers = []string{"outputs", "revision", "secretOutputs", "urn", "id"}

// retypeSubPrograms changes resources of type pulumi:pulumi:Stack to programType, since the interpreter needs a type
// that has a schema.
func retypeSubPrograms(template *ast.TemplateDecl) {
	for _, entry := range template.Resources.Entries {
		if entry.Value != nil && entry.Value.Type.GetValue() == string(resource.RootStackType) {
			entry.Value.Type.Value = programType
		}
	}
}

// checkProgramReferences catches ${db.url} for ${db.outputs.url}, which the interpreter would take for null.
func checkProgramReferences(template *ast.TemplateDecl) error {
	names := namesOf(template)
	for reference := range referencesOf(template) {
		path := names.resolve(reference.path)
		if res := names.resources[path.RootName()]; res == nil || res.Type.GetValue() != programType || len(path.Accessors) < 2 {
			continue
		}
		if member, _ := keyOf(path.Accessors[1]); !slices.Contains(programMembers, member) {
			return fmt.Errorf("${%s} has no value: a sub-program's exports are under outputs, as in ${%s.outputs.NAME}", reference.path, path.RootName())
		}
	}
	return nil
}

// Use is a reference into a resource's outputs, such as ${db.outputs.url}.
type Use struct {
	// Text is the reference as it was written.
	Text string
	// Path has the keys after "outputs", up to any index of a list. It is never empty.
	Path []string
	// InText is set if the value goes into a longer text.
	InText bool
}

func usesOf(template *ast.TemplateDecl) map[string][]Use {
	names, uses := namesOf(template), map[string][]Use{}
	for reference := range referencesOf(template) {
		path := names.resolve(reference.path)
		var keys []string
		for _, accessor := range path.Accessors {
			key, isKey := keyOf(accessor)
			if !isKey {
				break
			}
			keys = append(keys, key)
		}
		if res := names.resources[path.RootName()]; res != nil && len(keys) > 2 && keys[1] == "outputs" {
			name := cmp.Or(res.Name.GetValue(), path.RootName())
			uses[name] = append(uses[name], Use{Text: fmt.Sprintf("${%s}", reference.path), Path: keys[2:], InText: reference.inText})
		}
	}
	return uses
}
