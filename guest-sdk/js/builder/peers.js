// A package that supports several drivers, as Sequelize does, names them as its peers and loads one by a computed
// name. The bundler cannot follow that, so this spells out a `require` for each peer that the project depends on.

import { parseSync, Visitor } from "rolldown/utils";

import { edited, MODULES } from "./edits.js";
import { isOurs, packageOf } from "./imports.js";

/** @type {(dependencies: string[]) => import("rolldown").Plugin} */
export const peers = (dependencies) => ({
  name: "peers",
  transform: {
    filter: { id: MODULES, code: /\brequire\([^"']/ },
    handler(code, file) {
      const { peerDependencies, peerDependenciesMeta } = (!isOurs(file) && packageOf(file)?.manifest) || {};
      const names = Object.keys({ ...peerDependencies, ...peerDependenciesMeta }).filter((name) =>
        dependencies.includes(name),
      );
      if (names.length === 0) return null;

      const cases = names.map((name) => JSON.stringify(name)).map((name) => `name === ${name} ? require(${name}) : `);
      // A statement that began with a parenthesis could continue the one before it.
      const choice = `Object((name) => ${cases.join("")}require(name))`;
      /** @type {import("./edits.js").Edit[]} */
      const edits = [];
      new Visitor({
        CallExpression({ callee, arguments: [name] }) {
          const isComputed = name?.type === "TemplateLiteral" ? name.expressions.length > 0 : name?.type !== "Literal";
          if (callee.type === "Identifier" && callee.name === "require" && isComputed)
            edits.push([callee.start, callee.end, choice]);
        },
      }).visit(parseSync(file, code).program);
      return { code: edited(code, edits), map: null };
    },
  },
});
