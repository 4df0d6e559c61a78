package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// The stack tags that record where a stack came from.
const (
	// ownerTag is the same for every version and checkout of a program.
	ownerTag = "stackyard:owner"
	// sourceTag is the reference that was last deployed.
	sourceTag = "stackyard:source"
)

// tagValue fits text into Pulumi Cloud's limit on tags. A hash keeps different texts distinct.
func tagValue(text string) string {
	const limit, kept = 256, 200
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s...%.16x", strings.ToValidUTF8(text[:kept], ""), sha256.Sum256([]byte(text)))
}

func (s *session) ownerTags() map[string]string {
	return map[string]string{
		ownerTag:  tagValue(s.checkout.Tree.Identity),
		sourceTag: tagValue(s.checkout.Ref.String()),
	}
}

// otherOwner describes who deployed the stack, or is empty if it was this source or no one, or if it is being taken over.
func (s *session) otherOwner(deployment *apitype.DeploymentV3) string {
	if s.checkout == nil || !s.stack.Exists() || s.spec.Options.TakeOver {
		return ""
	}
	if owner := s.stack.Tag(ownerTag); owner != "" {
		mine := s.ownerTags()
		samePlace := s.stack.Tag(sourceTag) == mine[sourceTag]
		switch {
		// A folder's identity is its path until it becomes a git checkout with an origin.
		case owner == mine[ownerTag], samePlace && (s.checkout.Ref.Kind != source.Folder || owner == tagValue(s.checkout.Tree.IdentityOutsideGit())):
			return ""
		case samePlace:
			return "from a checkout of " + owner
		}
		return "from " + s.stack.Tag(sourceTag)
	}
	// Pulumi's CLI records no source, but it leaves a stack file in the project.
	if path, has := s.checkout.Program.StackFilePath(s.stack.Name.Stack); has {
		// A file that cannot be read gets its own error later.
		if file, err := s.readSettings(path); err != nil || !state.NamesOtherKey(file.settings, deployment.SecretsProviders) {
			return ""
		}
		return "by Pulumi's CLI, with another key than the one in " + filepath.Base(path)
	}
	return "by Pulumi's CLI, from a source that it did not record"
}

// checkOwner keeps two sources that share a project name from deleting each other's resources. It reports whether this
// source may inherit the stack's kept config.
func (s *session) checkOwner(ctx context.Context, deployment *apitype.DeploymentV3) (inherit bool, err error) {
	other := s.otherOwner(deployment)
	switch {
	case other == "":
		return true, nil
	case s.spec.Source.Optional:
		s.checkout = nil
		return true, nil
	case len(deployment.Resources) == 0:
		return false, nil
	}
	conflict := fmt.Sprintf("stack %s was deployed %s, and its resources may not be those of %s", s.stack.Name, other, s.checkout.Ref)
	if s.spec.Operation == run.Preview {
		s.warnf("%s", conflict)
		return false, nil
	}
	question, advice := "Take it over?", "choose another stack with -s or another project with --name"
	if !s.runsProgram() {
		question, advice = "Go on all the same?", "if that is the stack you mean, name it as -s "+s.stack.Name.String()+" with no source"
	}
	if s.console.Prompter != nil && !s.spec.Options.Approved {
		answer, err := s.console.Prompter.Choose(ctx, "The "+conflict+". "+question, "no", "yes")
		if err != nil || answer == "yes" {
			return true, err
		}
	}
	return false, fmt.Errorf("%s: %s, or pass --take-over", conflict, advice)
}

// findDeployedFrom finds a stack's project by its source tag, when the source itself can no longer be read.
func (s *session) findDeployedFrom(ctx context.Context, ref source.Ref, name state.Name, sourceErr error) (state.Name, error) {
	if sourceErr == nil {
		return name, fmt.Errorf("which project is stack %s of? Name a source%s", name.Stack, s.advising(", or use -s PROJECT/"+name.Stack, ""))
	}
	stacks, err := s.summaries(ctx, func(candidate state.Name) bool { return candidate.Stack == name.Stack })
	if err != nil {
		return name, err
	}
	stacks = slices.DeleteFunc(stacks, func(stack run.StackSummary) bool { return stack.Source != tagValue(ref.String()) })
	if len(stacks) != 1 {
		return name, s.needsNoSource(sourceErr, name)
	}
	name.Organization, name.Project = stacks[0].Organization, stacks[0].Project
	return name, nil
}

// doWithoutSource lets an operation continue with an unreadable source, if the stack is known to have come from it.
func (s *session) doWithoutSource(ref source.Ref, sourceErr error) error {
	if s.stack.Tag(sourceTag) != tagValue(ref.String()) {
		return s.needsNoSource(sourceErr, s.stack.Name)
	}
	s.warnf("working from the state of %s alone, as its source cannot be read: %v", s.stack.Name, sourceErr)
	return nil
}

func (s *session) needsNoSource(sourceErr error, name state.Name) error {
	if s.spec.Options.Unattended {
		return sourceErr
	}
	return fmt.Errorf("%w\nThis operation needs no source if you name the stack as -s %s/%s; `stackyard ls` lists them",
		sourceErr, cmp.Or(name.Project, "PROJECT"), name.Stack)
}
