import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".tools/", "dist/"] },
  js.configs.recommended,
  { ignores: ["httpapi/"], languageOptions: { globals: globals.node } },
  { files: ["httpapi/**", "test/dashboard/**"], languageOptions: { globals: globals.browser } },
];
