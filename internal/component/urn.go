package component

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

const (
	scopePrefix = Package + ":scope:"
	// scopeName is constant, since the engine renames an aliased parent's children that start with its name.
	scopeName = "scope"
	stackType = string(resource.RootStackType)
)

// scopeType puts a sub-program's name into its scope's type, because a URN holds its parents' types but not their
// names. The encoding keeps names distinct, and escapes every character that is special in a URN or a --target.
func scopeType(name string) string {
	var encoded strings.Builder
	for _, b := range []byte(name) {
		if b == '.' || b == '-' || ('0' <= b && b <= '9') || ('a' <= b && b <= 'z') || ('A' <= b && b <= 'Z') {
			encoded.WriteByte(b)
		} else {
			fmt.Fprintf(&encoded, "_%02X", b)
		}
	}
	return scopePrefix + encoded.String()
}

// IsScope reports whether a resource is the scope of a sub-program, which no program declared.
func IsScope(urn resource.URN) bool {
	return urn.IsValid() && strings.HasPrefix(string(urn.Type()), scopePrefix)
}

// depthOf counts the sub-programs that a resource is inside.
func depthOf(urn resource.URN) int {
	if !urn.IsValid() {
		return 0
	}
	return strings.Count(string(urn.QualifiedType()), "$"+scopePrefix)
}

func isRootStack(urn resource.URN) bool {
	return urn.IsValid() && urn.QualifiedType() == resource.RootStackType
}

// scopeAliases gives the scope's former URN for each alias of its component.
func scopeAliases(request *pulumirpc.ConstructRequest) (aliases []resource.URN) {
	for _, alias := range request.Aliases {
		former := resource.URN(alias.GetUrn())
		if spec := alias.GetSpec(); spec != nil {
			parent := resource.URN(cmp.Or(spec.GetParentUrn(), request.Parent))
			var parentType tokens.Type
			if !spec.GetNoParent() && parent.IsValid() && !isRootStack(parent) {
				parentType = parent.QualifiedType()
			}
			former = resource.NewURN(
				tokens.QName(cmp.Or(spec.Stack, request.Stack)), tokens.PackageName(cmp.Or(spec.Project, request.Project)),
				parentType, tokens.Type(cmp.Or(spec.Type, request.Type)), cmp.Or(spec.Name, request.Name))
		}
		if former.IsValid() {
			aliases = append(aliases, resource.NewURN(former.Stack(), former.Project(), former.QualifiedType(), tokens.Type(scopeType(former.Name())), scopeName))
		}
	}
	return aliases
}

// rebase moves into the scope a URN that a sub-program wrote as if it ran alone. Without this, two copies of a program
// would claim one resource.
func rebase(text string, scope resource.URN) string {
	urn := resource.URN(text)
	switch {
	case !urn.IsValid():
		return text
	case isRootStack(urn):
		return string(scope)
	case depthOf(urn) > 0:
		return string(resource.NewURN(urn.Stack(), scope.Project(), "", urn.QualifiedType(), urn.Name()))
	}
	return string(resource.NewURN(urn.Stack(), scope.Project(), scope.QualifiedType(), urn.QualifiedType(), urn.Name()))
}

// rebaseAliases keeps a sub-program's aliases inside its scope.
func rebaseAliases(aliases []*pulumirpc.Alias, scope resource.URN) {
	for _, alias := range aliases {
		spec := alias.GetSpec()
		if spec == nil {
			alias.Alias = &pulumirpc.Alias_Urn{Urn: rebase(alias.GetUrn(), scope)}
			continue
		}
		// The resource's URNs have always had the root's project, never the sub-program's.
		spec.Project = ""
		if spec.GetNoParent() {
			spec.Parent = &pulumirpc.Alias_Spec_ParentUrn{ParentUrn: string(scope)}
		} else if parent := spec.GetParentUrn(); parent != "" {
			spec.Parent = &pulumirpc.Alias_Spec_ParentUrn{ParentUrn: rebase(parent, scope)}
		}
	}
}
