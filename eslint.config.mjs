import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  // Functions that Playwright evaluates run in a page.
  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
