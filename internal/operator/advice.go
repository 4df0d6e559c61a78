package operator

import (
	"fmt"
	"regexp"
	"strings"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

var missingFile = regexp.MustCompile(`(?i)no such file|cannot find module|ModuleNotFoundError|is not in std|no required module provides`)

// adviceFor says how to fix a common failure by editing the Stack. It returns "" if it has no advice.
func (r *reconciliation) adviceFor(failure *run.Failure) string {
	from, message := r.stack.Spec.ConfigMapSource, failure.Message
	switch {
	case failure.Refusal == run.RefusedEmpty:
		return "\nTo let the update delete them, set spec.allowEmpty."
	case failure.Refusal == run.RefusedRename:
		return "\nPut the old name back. Or, if a second copy is what you mean, give spec.stack a new value too: the old resources then stay."
	case failure.BeyondBounds && r.stack.Spec.Approval != "" && r.stack.Spec.Approval != v1.ApprovalNever:
		return "\nThe next attempt makes a new plan."
	case failure.BeyondBounds:
		return "\nIf no preview can show it, set spec.skipPreview."
	case strings.Contains(message, untrustedKey):
		return r.hostKeyAdvice()
	case strings.Contains(message, "no backend:"):
		return "\nSet spec.backend, or give PULUMI_ACCESS_TOKEN in spec.envRefs."
	case strings.Contains(message, "incorrect passphrase"):
		return "\nPut back the passphrase that the stack was created with."
	case strings.Contains(message, "no passphrase"):
		return "\nGive PULUMI_CONFIG_PASSPHRASE in spec.envRefs, or as a key of that name in one of spec.envSecrets. " +
			"A new stack can have a spec.secretsProvider instead."
	case strings.Contains(message, "organization name must be"):
		return "\nOnly Pulumi Cloud has organizations: write spec.stack with no slash."
	case strings.Contains(message, "no access token"):
		return "\nGive PULUMI_ACCESS_TOKEN in spec.envRefs."
	case strings.Contains(message, "missing a value for"):
		return "\nGive each in spec.config, or in spec.secretsRef if it is a secret."
	case strings.Contains(message, "its dependencies were pinned"):
		return "\nTo resolve them afresh, delete the Secret " + r.key.Name + dependenciesSuffix + "."
	case strings.Contains(message, "must be accepted first"):
		return "\nTo accept it, set spec.allowUnpreviewed."
	case strings.Contains(message, "its state is gone"):
		return "\nTo start from an empty state, also delete the Stack with spec.destroyOnFinalize false, and apply it again."
	case from != nil && missingFile.MatchString(message) && !strings.Contains(message, "opening the backend"):
		return fmt.Sprintf("\nIf ConfigMap %s lacks a file: `kubectl create configmap --from-file` skips subfolders and links, "+
			"and `stackyard pack` keeps them.", from.Name)
	case r.stack.Status.ProjectInfo == nil && from == nil && r.stack.Spec.ProgramRef == nil && r.stack.Spec.FluxSource == nil &&
		!usesGit(r.stack.Spec) && strings.Contains(message, "Pulumi.yaml"):
		return "\nThe Stack names no source: set configMapSource, projectRepo, fluxSource, programRef or workspaceTemplate.spec.local.dir."
	}
	return ""
}
