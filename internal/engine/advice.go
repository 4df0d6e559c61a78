package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// configSet matches what Pulumi's SDKs advise when a program requires config that it has not declared.
var configSet = regexp.MustCompile("`pulumi config set (?:--secret )?[^\\s:`]+:([^\\s`]+) <value>`")

// advise notes our way to do what a diagnostic says to do with Pulumi's CLI.
func (s *session) advise(about resource.URN, diagnostic string) {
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

// noteKeptOutputs follows a failed update, whose display marks the outputs that the program did not reach as removed.
func (d *deployment) noteKeptOutputs() {
	root := slices.IndexFunc(d.stored.Resources, func(stored apitype.ResourceV3) bool {
		return stored.Type == resource.RootStackType && stored.Parent == ""
	})
	if d.spec.Operation != run.Up || root < 0 || len(d.stored.Resources[root].Outputs) == 0 {
		return
	}
	for name := range d.stored.Resources[root].Outputs {
		if _, kept := d.result.Outputs[name]; !kept {
			return
		}
	}
	d.notef("The stack still has all of its outputs.")
}
