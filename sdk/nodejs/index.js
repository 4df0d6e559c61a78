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
    const inputs = { source: args.source, config: args.config, outputs: undefined, revision: undefined };
    super("stackyard:index:Program", name, inputs, opts, true);
  }

  /**
   * @this {import("./index").Program}
   * @param {string} name
   */
  output(name) {
    return this.outputs.apply((outputs) => outputs[name]);
  }
}

module.exports = { Program };
