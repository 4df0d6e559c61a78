// Compiles the generated SDK in the working directory into bin, without the type check that would take seconds.
const fs = require("fs");
const path = require("path");
const typescript = require(process.argv[2]);

const { compilerOptions, files } = typescript.readConfigFile("tsconfig.json", typescript.sys.readFile).config;
for (const file of files) {
  const compiled = path.join("bin", file.replace(/\.ts$/, ".js"));
  fs.mkdirSync(path.dirname(compiled), { recursive: true });
  fs.writeFileSync(compiled, typescript.transpileModule(fs.readFileSync(file, "utf8"), { compilerOptions }).outputText);
}
fs.copyFileSync("package.json", "bin/package.json");
