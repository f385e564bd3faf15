// Reads `export const defaults` from the source, without running it.

import { parseSync } from "rolldown/utils";

/** @typedef {import("rolldown/utils").ESTree.Node} Node */

/**
 * @param {string} file
 * @param {string} source
 * @returns {unknown}
 */
export function readDefaults(file, source) {
  /** @type {(at: { start: number }, why: string) => never} */
  const refuse = (at, why) => {
    throw new Error(`${file}:${source.slice(0, at.start).split("\n").length}: ${why}`);
  };

  /** @type {(node: Node) => unknown} */
  const literal = (node) => {
    switch (node.type) {
      case "TSAsExpression":
      case "TSSatisfiesExpression":
      case "ParenthesizedExpression":
        return literal(node.expression);
      case "ArrayExpression":
        return node.elements.map((element) => literal(element ?? refuse(node, "defaults cannot leave a hole")));
      case "ObjectExpression":
        return Object.fromEntries(node.properties.map(property));
      case "TemplateLiteral":
        if (node.expressions.length === 0) return node.quasis[0]?.value.cooked;
        break;
      case "UnaryExpression":
        if (node.operator === "-" && node.argument.type === "Literal") return -Number(node.argument.value);
        break;
      case "Literal":
        if (["string", "number", "boolean"].includes(typeof node.value)) return node.value;
    }
    return refuse(node, "defaults are read without running the code; use strings, numbers, booleans, arrays and objects");
  };

  /** @type {(node: Node) => [string, unknown]} */
  const property = (node) => {
    if (node.type !== "Property" || node.computed) return refuse(node, "write out each key of the defaults");
    return [node.key.type === "Identifier" ? node.key.name : String(literal(node.key)), literal(node.value)];
  };

  const { program, module } = parseSync(file, source);
  const exports = module.staticExports.flatMap((statement) => statement.entries);
  if (!exports.some(({ exportName }) => exportName.kind === "Default" || exportName.name === "default")) {
    refuse({ start: 0 }, "the handler is missing; write `export default async function (ctx) { ... }`");
  }
  const exported = exports.find(({ exportName }) => exportName.name === "defaults");
  if (!exported) return {};

  const statements = program.body.map((node) => (node.type === "ExportNamedDeclaration" && node.declaration) || node);
  const variables = statements.flatMap((node) => (node.type === "VariableDeclaration" ? node.declarations : []));
  const value = variables.find(({ id }) => id.type === "Identifier" && id.name === exported.localName.name)?.init;
  const defaults = literal(value ?? refuse(exported, "write `export const defaults = { ... }` in this file"));
  return defaults?.constructor === Object ? defaults : refuse(exported, "defaults must be an object of job-file keys");
}
