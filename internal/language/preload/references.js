// A referenced secret that cannot be decrypted arrives as the text secrecy.Unreadable, even if it is an object, and
// JavaScript would read its properties as undefined. So it is replaced by a value whose properties cannot be read.
const Module = require("node:module");

const unreadablePrefix = "stackyard-cannot-decrypt-this-secret-";

/** @param {string} text */
function standIn(text) {
  // The stand-in poses as a resource, since the SDK copies any other object.
  // If the program passes it on, whole or as a string, the engine sees the text and refuses it.
  const known = { text, __pulumiResource: true, [Symbol.toPrimitive]: () => text };
  return new Proxy(known, {
    get(_, key) {
      // The SDK tries these keys on every value.
      if (Object.hasOwn(known, key) || typeof key === "symbol" || key === "then" || key.startsWith("__")) return known[key];
      throw new Error(
        "the program uses a secret of a referenced stack, which cannot be decrypted: give this run that stack's passphrase, or access to its key",
      );
    },
  });
}

/** @param {unknown} value */
function withStandIns(value) {
  if (typeof value === "string") return value.startsWith(unreadablePrefix) ? standIn(value) : value;
  if (Array.isArray(value)) return value.map(withStandIns);
  if (!value || Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withStandIns(item)]));
}

// The SDK reads its settings as it loads, so it is patched when the program loads it, and not loaded here.
// Module.prototype.require is the loading hook that both Node.js and Bun have.
Module.prototype.require = new Proxy(Module.prototype.require, {
  apply(load, parent, args) {
    const loaded = Reflect.apply(load, parent, args);
    if (args[0] === "./stackReference" && /@pulumi[/\\]pulumi[/\\]index\.js$/.test(parent.filename)) {
      Object.defineProperty(loaded.StackReference.prototype, "outputs", {
        configurable: true,
        set(outputs) {
          Object.defineProperty(this, "outputs", { value: outputs.apply(withStandIns), enumerable: true, writable: true });
        },
      });
    }
    return loaded;
  },
});
