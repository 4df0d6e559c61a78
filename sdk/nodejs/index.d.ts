import * as pulumi from "@pulumi/pulumi";

export interface ProgramArgs {
  /** A folder, a git repository, an archive or an OCI artifact. A relative path starts from the calling program. */
  source: pulumi.Input<string>;
  /** All the config that the program sees. */
  config?: pulumi.Input<Record<string, unknown>>;
}

/** An unedited Pulumi program, in any language, whose resources are part of this stack. */
export declare class Program extends pulumi.ComponentResource {
  /** The program's exports. */
  readonly outputs: pulumi.Output<Record<string, unknown>>;
  /** The commit or the content digest that the source resolved to. */
  readonly revision: pulumi.Output<string>;
  /** The names of the exports that are secret. `outputs` is secret if any is. */
  readonly secretOutputs: pulumi.Output<string[]>;
  /** Used by `output`. It includes "*" if the program may have more exports than it reported, as in a preview. */
  readonly exportNames: pulumi.Output<string[]>;
  /** Used by `output`, because in a preview one unknown export makes all of `outputs` unknown. */
  readonly knownOutputs: pulumi.Output<Record<string, unknown>>;

  constructor(name: string, args: ProgramArgs, opts?: pulumi.ComponentResourceOptions);

  /** One of the program's exports. It fails if there is none of that name, and is secret only if that export is. */
  output<T = unknown>(name: string): pulumi.Output<T>;
}
