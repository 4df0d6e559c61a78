import * as pulumi from "@pulumi/pulumi";

class Settings extends pulumi.CustomResource {
  declare readonly absolutePath: pulumi.Output<string>;

  constructor(site: string, databaseUrl: string) {
    const content = `DATABASE_URL=${databaseUrl}\n`;
    super("stackyard:index:File", "settings", { path: `${site}.env`, content, absolutePath: undefined });
  }
}

const config = new pulumi.Config();

export const settings = new Settings(config.require("name"), config.require("databaseUrl")).absolutePath;
