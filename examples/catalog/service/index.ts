import { readFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";

import * as local from "@pulumi/local";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();
// The stack's name keeps two services of one name from writing over each other.
const folder = join(config.require("folder"), config.require("name"), pulumi.getStack());
// A relative path depends on where the provider runs, so a destroy could miss the file with the password.
if (!isAbsolute(folder)) {
  throw new pulumi.RunError("folder must be an absolute path, such as /srv/services");
}

function environmentFile(databaseUrl: string): string {
  const database = new URL(databaseUrl);
  const variables: Record<string, string> = {
    PGHOST: database.hostname,
    PGPORT: database.port,
    PGUSER: decodeURIComponent(database.username),
    PGPASSWORD: decodeURIComponent(database.password),
    PGDATABASE: decodeURIComponent(database.pathname.slice(1)),
    QUEUE_URL: config.get("queueUrl") ?? "",
    BUCKET: config.get("bucket") ?? "",
  };
  // A shell reads the file, so each value is quoted.
  return Object.entries(variables)
    .map(([name, value]) => `export ${name}='${value.replaceAll("'", "'\\''")}'\n`)
    .join("");
}

// New content replaces a file. Deleting the old one last would delete the new one, which has the same path.
const inPlace: pulumi.CustomResourceOptions = { deleteBeforeReplace: true };

new local.SensitiveFile(
  "environment",
  { filename: join(folder, "env"), content: config.requireSecret("databaseUrl").apply(environmentFile), filePermission: "0600" },
  inPlace,
);
const script = new local.File(
  "script",
  { filename: join(folder, "visit"), content: readFileSync(join(__dirname, "visit.sh"), "utf8"), filePermission: "0700" },
  inPlace,
);

export const command = script.filename;
