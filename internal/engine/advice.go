package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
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
		case s.spec.Server == nil:
			advice = fmt.Sprintf("Give the config with -c %[1]s=VALUE, or with --secret %[1]s.", match[1])
		}
		if advice != "" && !slices.Contains(s.advice, advice) {
			s.advice = append(s.advice, advice)
		}
	}
}
