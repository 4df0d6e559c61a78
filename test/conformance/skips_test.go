package conformance

import "github.com/stackyard-dev/stackyard/internal/language"

const doesNotCompile = `go build failed.*\n.*\n.*\.go:\d+:\d+: `

var (
	noValueDependencies = skip{
		reason: "Pulumi's SDK does not ask the engine what each value of a result depends on",
		sign:   "elements differ", tests: []string{"l2-call-per-value-deps", "l2-invoke-per-value-deps"},
	}
	noElidedSecrets = skip{
		reason: "Pulumi's SDK does not keep an output secret in a preview if the provider leaves it out",
		sign:   "topLevelElided to be secret", tests: []string{"l2-resource-schema-secret"},
	}
)

var skips = map[string][]skip{
	language.YAML: {
		{reason: "Pulumi's generator cannot write the program in YAML", sign: generatorFailed, tests: []string{
			"l1-builtin-can", "l1-builtin-min-max", "l1-builtin-object", "l1-builtin-range", "l1-builtin-try", "l1-component-sourceless",
			"l1-config-secret", "l1-config-types-object", "l1-config-types-primitive", "l1-expand-final", "l1-for-expression",
			"l1-operator-precedence", "l2-builtin-object", "l2-call-per-value-deps", "l2-component-call-plain", "l2-component-call-simple",
			"l2-component-property-deps", "l2-failed-create-component-continue-on-error", "l2-failed-create-continue-on-error-read",
			"l2-failed-read-continue-on-error", "l2-index-mod", "l2-map-keys-invoke-call", "l2-module-format", "l2-name-conflicts",
			"l2-primitive-ref-optional", "l2-provider-call", "l2-provider-call-explicit", "l2-recover-invoke", "l2-resource-elide-unknowns",
			"l2-resource-exists", "l2-resource-hook-after-failure", "l2-resource-hook-ignore-errors", "l2-resource-hook-on-error",
			"l2-resource-hook-panic", "l2-resource-option-hooks", "l2-resource-optional", "l2-resource-read", "l2-resource-read-depends-on",
			"l2-resource-read-id-rewrite", "l2-resource-read-unknown", "l3-component-config-objects", "l3-component-config-primitives",
			"l3-component-invoke", "l3-component-nested", "l3-component-primitive-conversions", "l3-component-provider",
			"l3-component-provider-inheritance", "l3-component-simple", "l3-deferred-outputs", "l3-for", "l3-for-resource", "l3-map-keys",
			"l3-range-invoke-output-traversal", "l3-range-list-ref", "l3-resource-keyword-overlap", "l3-rewrite-conversions", "l3-splat",
		}},
		{reason: "a policy pack cannot be written in YAML", sign: "no policy pack directory|" + generatorFailed, tests: []string{
			"policy-analyze-stack", "policy-config", "policy-config-schema", "policy-dryrun", "policy-enforcement-config", "policy-invalid",
			"policy-remediate", "policy-resource-metadata", "policy-simple", "policy-stack-config", "policy-stack-tags", "policy-unknowns",
		}},
		{reason: "Pulumi's interpreter fails it under the official plugin too", tests: []string{
			"l1-config-types-optional", "l2-config-default-from-invoke", "l2-discriminated-union-marked-key", "l2-extension-borrowed-type",
			"l2-id-type", "l2-invoke-default-argument", "l2-invoke-dependencies", "l2-invoke-depends-on-component",
			"l2-invoke-per-value-deps", "l2-kebab-names", "l2-provider-config-enum", "l2-quoted-names", "l2-resource-failure-source-context",
			"l2-resource-primitive-conversions", "l2-resource-primitive-defaults", "l2-resource-schema-secret", "l2-snake-names", "l3-range",
			"l3-range-map-ref", "l3-range-parent-scope", "l3-range-resource-output-traversal",
		}},
	},
	language.Python: {
		{reason: "Pulumi's generator or SDK fails it under the official launch script too", tests: []string{
			"l1-builtin-can", "l1-builtin-try", "l2-call-per-value-deps", "l2-invoke-per-value-deps", "l2-quoted-names", "l2-raw-string-bytes",
			"l2-resource-schema-secret",
		}},
		{reason: "the generated program never ends, under the official launch script too", hangs: true, tests: []string{"l3-deferred-outputs"}},
	},
	language.NodeJS: {
		{reason: "what Pulumi's generator writes is not valid code", sign: "SyntaxError|ReferenceError|TypeError", tests: []string{
			"l2-quoted-names", "l3-deferred-outputs", "l3-range-invoke-output-traversal",
		}},
		{reason: "Pulumi's SDK takes no strings of raw bytes", sign: "which the receiver does not support", tests: []string{"l2-raw-string-bytes"}},
		noValueDependencies, noElidedSecrets,
	},
	language.Go: {
		{reason: "what Pulumi's generator writes does not compile", sign: doesNotCompile, tests: []string{
			"l1-builtin-can", "l1-builtin-list", "l1-builtin-object", "l1-builtin-range", "l1-builtin-to-json", "l1-builtin-try",
			"l1-config-types-object", "l1-config-types-optional", "l1-expand-final", "l1-operator-precedence", "l2-builtin-object",
			"l2-call-per-value-deps", "l2-component-component-resource-ref", "l2-component-program-resource-ref",
			"l2-config-default-from-invoke", "l2-plain", "l2-recover-invoke", "l2-resource-any",
			"l2-resource-array-or-any-object", "l2-resource-array-or-any-primitive", "l2-resource-config-objects",
			"l2-resource-primitive-conversions", "l2-resource-self-reference", "l3-component-config-objects",
			"l3-component-config-primitives", "l3-component-nested", "l3-component-primitive-conversions", "l3-component-provider",
			"l3-deferred-outputs", "l3-for", "l3-for-resource", "l3-map-keys", "l3-range", "l3-range-bool-ref",
			"l3-range-invoke-output-traversal", "l3-range-list-ref", "l3-range-map-ref", "l3-range-resource-output-traversal",
			"l3-resource-keyword-overlap", "l3-rewrite-conversions",
		}},
		{reason: "Pulumi's generator cannot write the SDK", sign: "invalid Go source code", tests: []string{"l2-quoted-names"}},
		{reason: noValueDependencies.reason, sign: noValueDependencies.sign, tests: []string{"l2-invoke-per-value-deps"}},
		noElidedSecrets,
	},
}
