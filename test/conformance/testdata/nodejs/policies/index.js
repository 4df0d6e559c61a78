// Every policy pack of the suite. The suite dictates the names, descriptions and messages.
const pulumi = require("@pulumi/pulumi");
const { PolicyPack } = require("@pulumi/policy");

const name = "PLUGIN_NAME";
const simple = "simple:index:Resource";

// rule reports each simple resource that breaks is true of.
function rule(name, description, enforcementLevel, breaks, message = "Property was {}") {
  const validateResource = (args, report) => {
    if (args.type === simple && breaks(args)) report(message.replace("{}", args.props.value));
  };
  return { name, description, enforcementLevel, validateResource };
}

function stackRule(name, description, enforcementLevel, breaks, message = name) {
  return { name, description, enforcementLevel, validateStack: (args, report) => void (breaks(args.resources) && report(message)) };
}

// Each of these policies reports one resource, and only if the engine has told it what that resource has.
function metadata() {
  const shows = {
    "name-type-urn-props": (a) => a.name === "identity" && a.urn.endsWith("::identity") && a.props.value,
    protect: (a) => a.opts.protect,
    "ignore-changes": (a) => a.opts.ignoreChanges.includes("value"),
    "delete-before-replace": (a) => a.opts.deleteBeforeReplace,
    "additional-secret-outputs": (a) => a.opts.additionalSecretOutputs.includes("value"),
    "custom-timeouts": (a) => a.opts.customTimeouts.createSeconds === 300,
    provider: (a) => a.provider.name === "prov",
    parent: (a) => a.opts.parent?.endsWith("::parent"),
  };
  const stackShows = {
    dependencies: (r) => r.name === "dependsOn" && r.dependencies.length > 0,
    "property-dependencies": (r) => r.propertyDependencies.value?.length > 0,
  };
  return [
    ...Object.entries(shows).map(([name, shown]) => rule(name, name, "advisory", shown)),
    ...Object.entries(stackShows).map(([name, shown]) => stackRule(name, name, "advisory", (all) => all.some(shown))),
  ];
}

const departs = (a) => a.props.value !== a.getConfig().value;

const packs = {
  "analyze-stack": () => [
    stackRule("stack-size", `Stack must contain at most one ${simple}`, "mandatory",
      (all) => all.filter((r) => r.type === simple).length > 1, `Found an extra ${simple}`),
  ],
  config: () => [rule("allowed", "Verifies properties", "mandatory", departs)],
  "config-schema": () => [{
    ...rule("validator", "Verifies property matches config", "advisory", (a) => a.getConfig().names.includes(a.name) && departs(a)),
    configSchema: {
      properties: { value: { type: "boolean" }, names: { type: "array", items: { type: "string" }, minItems: 1 } },
      required: ["value", "names"],
    },
  }],
  dryrun: () => [
    rule("dry", "Verifies properties are true on dryrun", "mandatory", (a) => pulumi.runtime.isDryRun() && !a.props.value, "This is a test error"),
  ],
  "enforcement-config": () => [rule("false", "Verifies property is false", "advisory", (a) => a.props.value)],
  invalid: () => [rule("all", "Has a name that is reserved", "advisory", () => false)],
  remediate: () => [{
    name: "fixup", description: "Sets the value", enforcementLevel: "remediate",
    remediateResource: (a) => (a.type === simple && departs(a) ? { value: a.getConfig().value } : undefined),
  }],
  "resource-metadata": metadata,
  simple: () => [
    rule("truthiness", "Verifies properties are true", "advisory", (a) => a.props.value, "This is a test warning"),
    rule("falsiness", "Verifies properties are false", "mandatory", (a) => !a.props.value, "This is a test error"),
  ],
  "stack-config": () => {
    const wanted = new pulumi.Config().requireBoolean("value");
    return [rule(`validate-${wanted}`, `Verifies property is ${wanted}`, "mandatory", (a) => a.props.value !== wanted)];
  },
  "stack-tags": () => [
    rule("allowed", "Verifies property equals the stack tag value", "mandatory", (a) => `${a.props.value}` !== a.stackTags.get("value")),
  ],
  unknowns: () => [rule("report", "Tells the value", "advisory", () => true, "value is {}")],
};

new PolicyPack(name, { policies: packs[name]() });
