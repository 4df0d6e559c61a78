// Pulumi's SDK loads large modules that only dynamic providers, components' schemas and tracing use.
// They take most of a program's start-up time, so this script loads them on first use.
const Module = require("node:module");

// Each pair matches files of the SDK, and the modules that those files load lazily.
const deferred = [
  [/@pulumi\/pulumi\/(runtime\/closure|provider\/experimental)\//, /^@npmcli\/arborist$|\/typescript-shim$|^normalize-package-data$/],
  [/@pulumi\/pulumi\/cmd\/run\/tracing\.js$/, /^@opentelemetry\/(?!api$)/],
];

Module.prototype.require = new Proxy(Module.prototype.require, {
  apply(require, parent, [name]) {
    const load = () => Reflect.apply(require, parent, [name]);
    if (!deferred.some(([file, modules]) => modules.test(name) && file.test(parent.filename))) return load();
    let loaded;
    const real = () => (loaded ??= load());
    // Without __esModule, the SDK's import helper would read every export and so load the module.
    // With it, the proxy must supply the default export itself.
    return new Proxy(() => {}, {
      get: (_, key) => key === "__esModule" || (key === "default" ? (real().default ?? real()) : real()[key]),
      apply: (_, self, args) => Reflect.apply(real(), self, args),
    });
  },
});
