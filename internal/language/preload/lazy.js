// The SDK loads TypeScript's compiler and npm's dependency walker into every program, though only dynamic providers
// and components' schemas use them. They take most of its start, so they are loaded when first used.
const Module = require("node:module");

const slowModule = /^@npmcli\/arborist$|\/typescript-shim$/;
const sdkFile = /@pulumi[/\\]pulumi[/\\](runtime[/\\]closure|provider[/\\]experimental)[/\\]/;

Module.prototype.require = new Proxy(Module.prototype.require, {
  apply(require, parent, [name]) {
    const load = () => Reflect.apply(require, parent, [name]);
    if (!slowModule.test(name) || !sdkFile.test(parent.filename)) return load();
    let loaded;
    // The SDK copies every export of a module that does not have __esModule.
    return new Proxy({}, { get: (_, key) => key === "__esModule" || (loaded ??= load())[key] });
  },
});
