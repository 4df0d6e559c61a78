import * as pulumi from "@pulumi/pulumi";

import { File } from "./file";

const title = new pulumi.Config().require("title");
const index = new File("page", { path: "index.html", content: `<!doctype html>\n<h1>${title}</h1>\n` });

export const page = index.absolutePath;
