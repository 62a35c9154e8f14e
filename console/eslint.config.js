import typescript from "typescript-eslint";

export default typescript.config(typescript.configs.strict, {
  rules: {
    eqeqeq: ["error", "always", { null: "ignore" }],
    "no-restricted-syntax": [
      "error",
      { selector: "[name=/innerHTML|outerHTML/i]", message: "Users' text is only ever text." },
    ],
  },
});
