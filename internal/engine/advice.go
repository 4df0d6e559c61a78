package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/engine/reword"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// configSet matches what Pulumi's SDKs advise when a program requires config that it has not declared.
var configSet = regexp.MustCompile("`pulumi config set (?:--secret )?[^\\s:`]+:([^\\s`]+) <value>`")

var alreadyExists = regexp.MustCompile(`(?i)already ?exists`)

var unregisteredHook = regexp.MustCompile(`hook ".*" was not registered`)

// advising returns the advice for a command line, or the one for a server's user, who has none.
func (s *session) advising(onCommandLine, unattended string) string {
	return lo.Ternary(s.spec.Options.Unattended, unattended, onCommandLine)
}

// rewordAndMask prepares a message from Pulumi or from a lower package for an event or a result.
func (s *session) rewordAndMask(text string) string {
	if s.spec.Options.Unattended {
		text = reword.Text(text)
	}
	return secrecy.Mask(text)
}

// advise adds Stackyard's own advice for a diagnostic, in place of any that needs Pulumi's CLI.
func (s *session) advise(about resource.URN, diagnostic string) {
	if about.IsValid() && isDeclared(about) && !s.spec.Options.Unattended && s.stage == run.Running && alreadyExists.MatchString(diagnostic) {
		s.advice = append(s.advice, fmt.Sprintf("If the existing %[1]s is this stack's to manage, run `stackyard repair -s %[2]s --import %[1]s=ID`.", about.Name(), s.stackFlag()))
		s.advice = lo.Uniq(s.advice)
	}
	if unregisteredHook.MatchString(diagnostic) {
		s.advice = lo.Uniq(append(s.advice, "A resource's delete hooks are code of its program: drop them in an update of their own, and then remove it."))
	}
	for _, match := range configSet.FindAllStringSubmatch(diagnostic, -1) {
		var advice string
		switch {
		case about.IsValid() && strings.HasSuffix(string(about.Type()), ":index:Program"):
			advice = fmt.Sprintf("Give %s in the `config` of %s. A sub-program sees no other config.", match[1], about.Name())
		case !s.spec.Options.Unattended:
			advice = fmt.Sprintf("Give the config with -c %[1]s=VALUE, or with --secret %[1]s.", match[1])
		}
		if advice != "" && !slices.Contains(s.advice, advice) {
			s.advice = append(s.advice, advice)
		}
	}
}

// noteKeptOutputs says that a failed update has lost no outputs. Pulumi's display shows those that the program did not
// reach as removed.
func (d *deployment) noteKeptOutputs() {
	outputs := encryptedOutputs(d.stored)
	if d.spec.Operation != run.Up || len(outputs) == 0 {
		return
	}
	for name := range outputs {
		if _, kept := d.result.Outputs[name]; !kept {
			return
		}
	}
	d.notef("The stack still has all of its outputs.")
}
