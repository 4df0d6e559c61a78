// Every component provider of the suite.
const pulumi = require("@pulumi/pulumi");

const bodies = {
  Simple(parent, name, { value }) {
    new pulumi.CustomResource("simple:index:Resource", `${name}-child`, { value: pulumi.output(value).apply((v) => !v) }, { parent, version: "2.0.0" });
    return { value };
  },
  Wrapper(parent, name) {
    new pulumi.ComponentResource("failingcomponent:index:Component", `${name}-inner`, {}, { parent, version: "59.0.0" }, true);
    return {};
  },
  BuiltinInfo: () => ({ stack: pulumi.getStack(), project: pulumi.getProject(), organization: pulumi.getOrganization() }),
};

async function construct(name, type, inputs, options) {
  const component = new pulumi.ComponentResource(type, name, inputs, options);
  const state = bodies[type.split(":")[2]](component, name, inputs);
  component.registerOutputs(state);
  return { urn: component.urn, state };
}

pulumi.provider.main({ version: "PLUGIN_VERSION", schema: JSON.stringify(require("./schema.json")), construct }, process.argv.slice(2));
