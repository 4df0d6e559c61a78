// Every policy pack of the suite. The suite dictates the names, descriptions and messages.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/policyx"
)

const (
	packName  = "PLUGIN_NAME"
	simple    = "simple:index:Resource"
	advisory  = policyx.EnforcementLevelAdvisory
	mandatory = policyx.EnforcementLevelMandatory
	wasValue  = "Property was {}"
)

type (
	args     = policyx.ResourceValidationArgs
	resource = policyx.AnalyzerResource
)

func value(r resource) bool { return r.Properties.Get("value").AsBool() }

// rule reports each simple resource that breaks is true of.
func rule(name, description string, level policyx.EnforcementLevel, message string, breaks func(args) bool) policyx.Policy {
	settings := policyx.ResourceValidationPolicyArgs{Description: description, EnforcementLevel: level, ValidateResource: func(_ context.Context, a args) error {
		switch {
		case a.Resource.Type != simple:
		case a.Resource.Properties.Get("value").IsComputed():
			// The other SDKs say this by themselves.
			a.Manager.ReportViolation("can't run policy: the value can't be known during preview", "")
		case breaks(a):
			a.Manager.ReportViolation(strings.ReplaceAll(message, "{}", fmt.Sprint(value(a.Resource))), "")
		}
		return nil
	}}
	if packName == "config-schema" {
		settings.ConfigSchema = &policyx.ConfigSchema{Required: []string{"value", "names"}, Properties: map[string]map[string]any{
			"value": {"type": "boolean"}, "names": {"type": "array", "items": map[string]any{"type": "string"}, "minItems": 1},
		}}
	}
	return policyx.NewResourceValidationPolicy(name, settings)
}

// stackRule reports a stack with more than a number of resources that counts is true of.
func stackRule(name, description string, level policyx.EnforcementLevel, message string, most int, counts func(resource) bool) policyx.Policy {
	return policyx.NewStackValidationPolicy(name, policyx.StackValidationPolicyArgs{
		Description: description, EnforcementLevel: level,
		ValidateStack: func(_ context.Context, a policyx.StackValidationArgs) error {
			if len(slices.DeleteFunc(slices.Clone(a.Resources), func(r resource) bool { return !counts(r) })) > most {
				a.Manager.ReportViolation(message, "")
			}
			return nil
		},
	})
}

// Each of these policies reports one resource, and only if the engine has told it what that resource has.
func metadata() (policies []policyx.Policy) {
	for name, shown := range map[string]func(resource) bool{
		"name-type-urn-props": func(r resource) bool {
			return r.Name == "identity" && strings.HasSuffix(r.URN, "::identity") && value(r)
		},
		"protect":                   func(r resource) bool { return r.Options.Protect },
		"ignore-changes":            func(r resource) bool { return slices.Contains(r.Options.IgnoreChanges, "value") },
		"delete-before-replace":     func(r resource) bool { return r.Options.DeleteBeforeReplace },
		"additional-secret-outputs": func(r resource) bool { return slices.Contains(r.Options.AdditionalSecretOutputs, "value") },
		"custom-timeouts": func(r resource) bool {
			return r.Options.CustomTimeouts != nil && r.Options.CustomTimeouts.Create == "5m0s"
		},
		"provider": func(r resource) bool { return r.Provider.Name == "prov" },
		"parent":   func(r resource) bool { return strings.HasSuffix(r.Parent, "::parent") },
	} {
		policies = append(policies, rule(name, name, advisory, wasValue, func(a args) bool { return shown(a.Resource) }))
	}
	for name, shown := range map[string]func(resource) bool{
		"dependencies":          func(r resource) bool { return r.Name == "dependsOn" && len(r.Dependencies) > 0 },
		"property-dependencies": func(r resource) bool { return len(r.PropertyDependencies["value"]) > 0 },
	} {
		policies = append(policies, stackRule(name, name, advisory, name, 0, shown))
	}
	return policies
}

func fix(_ context.Context, a policyx.ResourceRemediationArgs) (*property.Map, error) {
	if a.Resource.Type != simple || value(a.Resource) == a.Config["value"] {
		return nil, nil
	}
	return new(a.Resource.Properties.Set("value", property.New(!value(a.Resource)))), nil
}

func policies(ctx *pulumi.Context) []policyx.Policy {
	isTrue, isFalse := func(a args) bool { return value(a.Resource) }, func(a args) bool { return !value(a.Resource) }
	departs := func(a args) bool { return value(a.Resource) != a.Config["value"] }
	inStack := config.GetBool(ctx, ctx.Project()+":value")
	return map[string][]policyx.Policy{
		"analyze-stack": {stackRule("stack-size", "Stack must contain at most one "+simple, mandatory, "Found an extra "+simple, 1,
			func(r resource) bool { return r.Type == simple })},
		"config": {rule("allowed", "Verifies properties", mandatory, wasValue, departs)},
		"config-schema": {rule("validator", "Verifies property matches config", advisory, wasValue,
			func(a args) bool {
				return slices.Contains(a.Config["names"].([]any), any(a.Resource.Name)) && departs(a)
			})},
		"dryrun": {rule("dry", "Verifies properties are true on dryrun", mandatory, "This is a test error",
			func(a args) bool { return ctx.DryRun() && isFalse(a) })},
		"enforcement-config": {rule("false", "Verifies property is false", advisory, wasValue, isTrue)},
		"invalid":            {rule("all", "Has a name that is reserved", advisory, wasValue, isTrue)},
		"remediate":          {policyx.NewResourceRemediationPolicy("fixup", policyx.ResourceRemediationPolicyArgs{RemediateResource: fix})},
		"resource-metadata":  metadata(),
		"simple": {
			rule("truthiness", "Verifies properties are true", advisory, "This is a test warning", isTrue),
			rule("falsiness", "Verifies properties are false", mandatory, "This is a test error", isFalse),
		},
		"stack-config": {rule(fmt.Sprint("validate-", inStack), fmt.Sprint("Verifies property is ", inStack), mandatory, wasValue,
			func(a args) bool { return value(a.Resource) != inStack })},
		"stack-tags": {rule("allowed", "Verifies property equals the stack tag value", mandatory, wasValue,
			func(a args) bool { return fmt.Sprint(value(a.Resource)) != a.StackTags["value"] })},
		"unknowns": {rule("report", "Tells the value", advisory, "value is {}", func(args) bool { return true })},
	}[packName]
}

func main() {
	err := policyx.Main(func(ctx *pulumi.Context) (policyx.PolicyPack, error) {
		return policyx.NewPolicyPack(packName, semver.MustParse("PLUGIN_VERSION"), advisory, policies(ctx))
	})
	if err != nil {
		log.Fatal(err)
	}
}
