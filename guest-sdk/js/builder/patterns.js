// The engine has no Unicode tables, so `\p{...}` must be spelled out. This does it for a pattern that a module puts
// together from its own strings, as zod does. `bundle.js` does it for literals.

import { parseSync, Visitor } from "rolldown/utils";

import { edited, MODULES } from "./edits.js";

/** @typedef {import("rolldown/utils").ESTree.Node} Node */

const LAST_CODE_POINT = 0x10ffff;
/** As a string or `String.raw` has it. */
const IN_STRING = /(?:\\\\|\.raw`[^`]*\\)[pP]\{/;

/** @type {Map<string, string | undefined>} */
const known = new Map();

/** @type {import("rolldown").Plugin} */
export const patterns = {
  name: "patterns",
  transform: {
    filter: { id: MODULES, code: IN_STRING },
    handler(code, file) {
      /** @type {import("./edits.js").Edit[]} */
      const edits = [];
      /** @type {(call: { callee: Node, arguments: Node[] }) => void} */
      const visit = ({ callee, arguments: [pattern, flags] }) => {
        if (callee.type !== "Identifier" || callee.name !== "RegExp" || !pattern || !flags) return;
        edits.push(
          [pattern.start, pattern.start, "...wasmcronSpellOut(wasmcronRanges(), "],
          [flags.end, flags.end, ")"],
        );
      };
      new Visitor({ NewExpression: visit, CallExpression: visit }).visit(parseSync(file, code).program);
      if (edits.length === 0) return null;

      const escapes = code.match(/\\[pP]\{[\w=]+\}/g) ?? [];
      for (const escape of escapes) if (!known.has(escape)) known.set(escape, rangesOf(escape));
      const ranges = JSON.stringify(Object.fromEntries(escapes.map((escape) => [escape, known.get(escape)])));
      return {
        code: `${edited(code, edits)}\n${wasmcronSpellOut}\nfunction wasmcronRanges() { return ${ranges}; }`,
        map: null,
      };
    },
  },
};

/**
 * The inside of a character class that matches what the escape does on this Node, if it is valid.
 *
 * @type {(escape: string) => string | undefined}
 */
function rangesOf(escape) {
  let property;
  try {
    property = new RegExp(escape, "u");
  } catch {
    return undefined;
  }
  let [ranges, isInside] = ["", false];
  for (let point = 0; point <= LAST_CODE_POINT + 1; point++) {
    const matches = point <= LAST_CODE_POINT && property.test(String.fromCodePoint(point));
    if (matches !== isInside) ranges += matches ? `\\u{${point.toString(16)}}-` : `\\u{${(point - 1).toString(16)}}`;
    isInside = matches;
  }
  return ranges;
}

/**
 * The arguments for `RegExp`. This runs in the handler: its source is appended to the module.
 *
 * @type {(ranges: Record<string, string>, pattern: unknown, flags: unknown) => unknown[]}
 */
function wasmcronSpellOut(ranges, pattern, flags) {
  if (typeof pattern !== "string" || !/[uv]/.test(`${flags}`)) return [pattern, flags];
  const classesNest = `${flags}`.includes("v");
  let isInClass = false;
  const spelled = pattern.replace(/\\[pP]\{[\w=]+\}|\\.|[[\]]/gs, (token) => {
    if (token.length === 1) isInClass = token === "[";
    const inside = ranges[token];
    return inside === undefined ? token : isInClass && !classesNest ? inside : `[${inside}]`;
  });
  return [spelled, flags];
}
