// The SDK loads much into every program that only dynamic providers, components' schemas and tracing use.
// Those modules take most of its start, so they are loaded when first used.
const Module = require("node:module");

// Each pair is a file of the SDK, and the modules that it gets late.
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
    // The SDK copies every export of a module that does not have __esModule, so this has it, and therefore a default export.
    return new Proxy(() => {}, {
      get: (_, key) => key === "__esModule" || (key === "default" ? (real().default ?? real()) : real()[key]),
      apply: (_, self, args) => Reflect.apply(real(), self, args),
    });
  },
});
