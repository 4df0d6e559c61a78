import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: [".tools/", "bin/", "**/node_modules/", "**/sdks/", "**/dist/"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    files: ["**/*.js"],
    languageOptions: { sourceType: "commonjs", globals: { process: "readonly", __dirname: "readonly" } },
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
];
