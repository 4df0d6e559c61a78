// A program runs many times in one operation: in the preview, in the update, and once for each sub-program of its source.
// The first run records what the SDK's ts-node compiles, and later runs use that without loading TypeScript at all.
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");

const folder = process.cwd();

/** @param {string[]} key */
const fileOf = (key) => path.join(__dirname, createHash("sha256").update(JSON.stringify([folder, ...key])).digest("hex"));

/** @param {string[]} key */
const read = (key) => (fs.existsSync(fileOf(key)) ? fs.readFileSync(fileOf(key), "utf8") : undefined);

/** @param {string[]} key @param {string} content */
function write(key, content) {
  const draft = `${fileOf(key)}.${process.pid}`;
  try {
    fs.writeFileSync(draft, content);
    fs.renameSync(draft, fileOf(key));
  } catch {
    // A confined run cannot write here, and the next run then compiles for itself.
  }
}

// record saves the output of the SDK's bundled ts-node. It ignores a ts-node that the program installed,
// whose settings may load other modules.
function record() {
  Module.prototype.require = new Proxy(Module.prototype.require, {
    apply(load, parent, [name]) {
      const loaded = Reflect.apply(load, parent, [name]);
      if (!/@pulumi\/pulumi\/vendor\/ts-node@7\./.test(name)) return loaded;
      /** @param {{ project: string }} options */
      const register = (options) => {
        const service = loaded.register(options);
        service.compile = new Proxy(service.compile, {
          apply(compile, self, [code, file]) {
            const output = Reflect.apply(compile, self, [code, file]);
            write([file, code], output);
            return output;
          },
        });
        // The empty key holds the settings that turn replay on. With allowJs they are not saved,
        // since only ts-node knows which JavaScript files it compiles.
        if (!service.extensions.includes(".js")) {
          write([], JSON.stringify({ name, options: { ...options, project: path.resolve(options.project) }, extensions: service.extensions }));
        }
        return service;
      };
      return { ...loaded, register };
    },
  });
}

// replay loads saved output in place of ts-node. At the first file that has none, it hands over to ts-node.
/** @param {{ name: string, options: object, extensions: string[] }} tsNode */
function replay({ name, options, extensions }) {
  delete process.env.PULUMI_NODEJS_TYPESCRIPT;
  const outputs = new Map();
  Module.createRequire(name)("source-map-support").install({ retrieveFile: (/** @type {string} */ file) => outputs.get(file) });
  const handlers = require.extensions;
  for (const extension of extensions) {
    handlers[extension] = (module, file) => {
      const output = read([file, fs.readFileSync(file, "utf8")]);
      if (output !== undefined) {
        outputs.set(file, output);
        return /** @type {any} */ (module)._compile(output, file);
      }
      for (const each of extensions) delete handlers[each];
      require(name).register(options);
      return handlers[extension]?.(module, file);
    };
  }
}

if (process.env.PULUMI_NODEJS_TYPESCRIPT === "true" && /cmd\/run(\/index\.js)?$/.test(process.argv[1] ?? "")) {
  const recorded = read([]);
  record();
  if (recorded) replay(JSON.parse(recorded));
}
