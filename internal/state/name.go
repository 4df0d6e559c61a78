package state

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// selfManagedOrganization is the only organization of a self-managed backend.
const selfManagedOrganization = "organization"

// Name is a stack's name. An empty Organization means the backend's default.
type Name struct{ Organization, Project, Stack string }

// ParseName reads "stack", "project/stack" or "organization/project/stack".
func ParseName(text string) (Name, error) {
	// The error does not quote the text, which is a secret if the user took -s for --secret.
	if strings.Contains(text, "=") {
		return Name{}, errors.New(`a stack's name cannot hold "=": -s names the stack, and --secret KEY=VALUE sets a secret`)
	}
	parts := strings.Split(text, "/")
	if len(parts) > 3 {
		return Name{}, fmt.Errorf("stack %q has too many parts: write STACK, PROJECT/STACK or ORGANIZATION/PROJECT/STACK", text)
	}
	for _, part := range parts {
		// Pulumi accepts these names, but a name becomes part of a path.
		if part == "." || part == ".." {
			return Name{}, fmt.Errorf("stack %q is not valid: %q cannot be a name", text, part)
		}
		if _, err := tokens.ParseStackName(part); err != nil {
			return Name{}, fmt.Errorf("stack %q is not valid: %w", text, err)
		}
	}
	name := Name{Stack: parts[len(parts)-1]}
	switch {
	case len(parts) == 3:
		name.Organization, name.Project = parts[0], parts[1]
	case len(parts) == 2 && parts[0] != selfManagedOrganization:
		name.Project = parts[0]
	}
	return name, nil
}

func nameOf(ref backend.StackReference) Name {
	organization, _, _ := strings.Cut(string(ref.FullyQualifiedName()), "/")
	project, _ := ref.Project()
	return Name{Organization: organization, Project: string(project), Stack: ref.Name().String()}
}

// String is "project/stack".
func (n Name) String() string { return n.Project + "/" + n.Stack }
