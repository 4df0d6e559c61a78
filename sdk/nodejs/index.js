"use strict";

// npm links a package that it installs from a folder, and Node.js then looks for
// modules beside the clone. Resources must register with the program's own copy.
/** @type {typeof import("@pulumi/pulumi")} */
const pulumi = require(require.resolve("@pulumi/pulumi", { paths: [process.cwd(), __dirname] }));

class Program extends pulumi.ComponentResource {
  /**
   * @param {string} name
   * @param {import("./index").ProgramArgs} args
   * @param {import("@pulumi/pulumi").ComponentResourceOptions} [opts]
   */
  constructor(name, args, opts) {
    // Naming the outputs among the inputs is how a remote component gets them as properties.
    const outputs = { outputs: undefined, revision: undefined, secretOutputs: undefined, exportNames: undefined, knownOutputs: undefined };
    super("stackyard:index:Program", name, { source: args.source, config: args.config, ...outputs }, opts, true);
  }

  /**
   * @this {import("./index").Program}
   * @param {string} name
   */
  output(name) {
    // In a preview, one unknown export makes all of outputs unknown.
    const value = this.knownOutputs.apply((known) => (Object.hasOwn(known, name) ? known[name] : this.outputs.apply((all) => all[name])));
    return pulumi.all({ names: this.exportNames, secrets: this.secretOutputs }).apply(({ names, secrets }) => {
      // A * means that the program may have more exports than it gave, as in a preview.
      if (!names.includes(name) && !names.includes("*")) {
        throw new pulumi.ResourceError(`the sub-program has no export ${name}. It has: ${names.join(", ") || "none"}`, this, true);
      }
      return secrets.includes(name) ? value : pulumi.unsecret(value);
    });
  }
}

module.exports = { Program };
