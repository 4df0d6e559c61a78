import * as pulumi from "@pulumi/pulumi";

export interface FileArgs {
  path: pulumi.Input<string>;
  content: pulumi.Input<string>;
}

/** A file on this machine, from the provider that is built into Stackyard. */
export class File extends pulumi.CustomResource {
  declare readonly absolutePath: pulumi.Output<string>;

  constructor(name: string, args: FileArgs, opts?: pulumi.CustomResourceOptions) {
    super("stackyard:index:File", name, { ...args, absolutePath: undefined }, opts);
  }
}
