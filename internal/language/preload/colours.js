// Node.js 20.20 loops until it is out of memory when it colours a stack frame such as
// node_modules/@pulumi/resource.ts, which the SDK's source maps give. So errors are printed plain.
const util = require("node:util");

util.inspect = new Proxy(util.inspect, {
  apply(inspect, self, args) {
    const [value, options] = args;
    const coloursError = value instanceof Error && options?.colors;
    return Reflect.apply(inspect, self, coloursError ? [value, { ...options, colors: false }] : args);
  },
});
