package component

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/program"
)

// Scope names a sub-program by the qualified type of its scope. The empty one is the root program.
type Scope string

// ScopeOf gives the innermost sub-program that a resource is in, or is the scope of.
func ScopeOf(urn resource.URN) Scope {
	if !urn.IsValid() {
		return ""
	}
	return innermost(string(urn.QualifiedType()))
}

func innermost(types string) Scope {
	start := strings.LastIndex(types, resource.URNTypeDelimiter+scopePrefix) + 1
	if start == 0 {
		return ""
	}
	own, _, _ := strings.Cut(types[start:], resource.URNTypeDelimiter)
	return Scope(types[:start] + own)
}

// Chain lists the scopes from the root program down to s.
func (s Scope) Chain() []Scope {
	if s == "" {
		return []Scope{""}
	}
	return append(innermost(string(s[:strings.LastIndex(string(s), resource.URNTypeDelimiter)])).Chain(), s)
}

// scopeHeader carries the scope of a function call, which has no URN. The engine passes the call's context on to the
// provider.
const scopeHeader = "stackyard-scope-bin"

func (sub *subProgram) withScopeHeader(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, scopeHeader, string(ScopeOf(sub.scope)))
}

// ScopeOfCall gives the program that has called a provider's function.
func ScopeOfCall(ctx context.Context) Scope {
	return Scope(lo.FirstOrEmpty(metadata.ValueFromIncomingContext(ctx, scopeHeader)))
}

// running returns the sub-program of a scope, or nil if it has not run in this operation.
func (r *Resolver) running(scope Scope) *subProgram {
	found, _ := r.subPrograms.Load(scope)
	sub, _ := found.(*subProgram)
	return sub
}

// Folder returns the folder in which a scope's program runs. If the program has not run, as in a destroy, its source is
// taken from the state. Folder reports false if that source can no longer be read.
func (s Setup) Folder(ctx context.Context, scope Scope, project, stack string) (string, bool) {
	if sub := s.Resolver.running(scope); sub != nil {
		return sub.info.ProgramDirectory(), true
	}
	dir, _ := s.Resolver.folders.get(string(scope), func() (string, error) {
		root, err := s.PlacedRoot()
		if err != nil {
			return "", nil
		}
		chain, err := s.Resolver.followFrom(ctx, root, storedSources(s.Stored(), scope))
		if err != nil || s.Resolver.place(ctx, chain, project, stack) != nil {
			// The state holds a source without its credentials, so let the calling program try again with them.
			s.Resolver.opened.forgetFailures()
			return "", nil
		}
		info, err := language.Info(chain.program().Program.Project, chain.program().Dir)
		if err != nil {
			return chain.program().Dir, nil
		}
		return info.ProgramDirectory(), nil
	})
	return dir, dir != ""
}

// storedSources lists the sources from the root down to a scope. A source that the state lacks is empty.
func storedSources(stored []apitype.ResourceV3, scope Scope) []string {
	return lo.Map(scope.Chain()[1:], func(link Scope, _ int) string {
		own, _ := lo.Find(stored, func(res apitype.ResourceV3) bool { return IsScope(res.URN) && ScopeOf(res.URN) == link })
		outer, _ := lo.Find(stored, func(res apitype.ResourceV3) bool { return res.URN == own.Parent })
		source, _ := outer.Inputs["source"].(string)
		return source
	})
}

// ApplyScope makes a remote component part of the sub-program that it is in: its plugin gets that program's config and
// proxy.
func (r *Resolver) ApplyScope(scope Scope, info *plugin.ConstructInfo) {
	if sub := r.running(scope); sub != nil {
		info.Project, info.MonitorAddress = sub.chain.program().Program.Name(), sub.server.address
		info.Config, info.ConfigSecretKeys = sub.config.forProgram()
	}
}

// IsRelativePath reports whether text is unmistakably a relative path, such as ./site.
func IsRelativePath(text string) bool {
	return (text == "." || text == ".." || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../")) && !strings.Contains(text, "\n")
}

var pathInput = regexp.MustCompile(`(?i)^(filename|filepath|outputpath|dir|directory)$`)

// HoldsRelativePath is like IsRelativePath, but also accepts any relative text in an input that is named like a path.
func HoldsRelativePath(name, text string) bool {
	return IsRelativePath(text) || (pathInput.MatchString(name) && text != "" && text != program.Unknown && !filepath.IsAbs(text))
}

// fileInput matches the names of inputs that usually take a file, a folder or a command.
var fileInput = regexp.MustCompile(`(?i)(path|file|dir|directory|folder|chart|context|script|source|command|interpreter)s?$|^(create|update|delete)$`)

// otherInput matches the names that fileInput matches by accident, and those of inputs in which "." is not a folder.
var otherInput = regexp.MustCompile(`(?i)(profile|resource|delimiter|separator)s?$`)

// shellWord matches the words of a command.
var shellWord = regexp.MustCompile(`[^\s"'<>|;&()=]+`)

// checkPaths refuses a relative path under Pulumi's own CLI, whose providers would read it from the root's folder. A
// bare name such as index.html is often not a path, so it counts only if the input's name suggests a file, or if both
// folders have it.
func (sub *subProgram) checkPaths(token, user string, fields *structpb.Struct) error {
	own, root := sub.info.ProgramDirectory(), sub.manager.Plugins.Pwd
	if pkg := packageOf(token); sub.manager.Embedded || pkg == Package || own == root {
		return nil
	}
	for name, value := range plainStruct(fields).GetFields() {
		path := relativePathIn(name, value, own, root)
		// Only top-level inputs are judged by name alone: a nested filename is as often a label.
		if pathInput.MatchString(name) && HoldsRelativePath(name, value.GetStringValue()) {
			path = value.GetStringValue()
		}
		if path != "" {
			return fmt.Errorf("%s has the relative path %s, which Pulumi's own CLI would have its provider read from the root program's folder: "+
				"deploy this stack with `stackyard up`, or make the path absolute", user, path)
		}
	}
	return nil
}

// relativePathIn returns a relative path found at any depth of the named input, or "".
func relativePathIn(name string, value *structpb.Value, own, root string) (found string) {
	// The proxy makes an asset's path absolute.
	if signature(value) != "" {
		return ""
	}
	for key, field := range value.GetStructValue().GetFields() {
		found = cmp.Or(found, relativePathIn(key, field, own, root))
	}
	for _, item := range value.GetListValue().GetValues() {
		found = cmp.Or(found, relativePathIn(name, item, own, root))
	}
	if text := value.GetStringValue(); HoldsRelativePath(name, text) && !otherInput.MatchString(name) &&
		(IsRelativePath(text) || strings.Contains(text, "/")) {
		return text
	}
	isIn := func(dir, path string) bool {
		_, err := os.Stat(filepath.Join(dir, path))
		return err == nil && !filepath.IsAbs(path) && strings.Trim(path, "./") != ""
	}
	for _, word := range shellWord.FindAllString(value.GetStringValue(), -1) {
		path := strings.TrimPrefix(word, "file://")
		if isIn(own, path) && (strings.Contains(word, "/") || (fileInput.MatchString(name) && !otherInput.MatchString(name)) || isIn(root, path)) {
			return word
		}
	}
	return found
}
