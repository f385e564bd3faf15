// The handler, its packages and the SDK as the one module that the engine takes.

import { SourceMap } from "node:module";
import { resolve } from "node:path";

import { rolldown } from "rolldown";

// The engine has no Unicode tables, so `\p{...}` must be spelled out. This keeps each line where it is.
// @ts-ignore: the path holds only where `wasmcron build` installs this file.
import { rewriteUnicodePropertyEscapes } from "../node_modules/@bytecodealliance/jco/dist/engine-compat.js";
import { BUILTINS, SDK } from "./builtins.js";
import { Imports, isOurs } from "./imports.js";
import { patterns } from "./patterns.js";
import { peers } from "./peers.js";

const MAIN = "\0main";

/**
 * @param {string} entry
 * @param {string[]} dependencies the packages that the project lists
 * @param {import("./files.js").Files} files gets the files that the code names
 * @returns {Promise<{ code: string, notes: string[] }>}
 */
export async function bundle(entry, dependencies, files) {
  const main = `
    import ${JSON.stringify(resolve(SDK, "runtime/globals.ts"))};
    import { attempt, rehearse } from ${JSON.stringify(resolve(SDK, "src/attempt.ts"))};
    await rehearse();
    export const run = () => attempt(() => import(${JSON.stringify(resolve(entry))}));`;
  const constants = {
    WASMCRON_BUILTINS: JSON.stringify(Object.keys(BUILTINS).sort()),
  };
  const imports = new Imports();
  const build = await rolldown({
    input: MAIN,
    // For the platform "node", the bundle would import Node's modules instead of holding the SDK's.
    platform: "neutral",
    external: /^(wasmcron|wasi):/,
    resolve: { conditionNames: ["node", "default"], mainFields: ["main", "module"] },
    transform: { target: "es2022", define: constants },
    checks: { pluginTimings: false },
    plugins: [
      {
        name: "main",
        resolveId: { filter: { id: /^\0main$/ }, handler: () => MAIN },
        load: { filter: { id: /^\0main$/ }, handler: () => main },
      },
      imports.plugin(),
      files.plugin(),
      peers(dependencies),
      patterns,
    ],
    // What the bundler thinks of a package's code is nothing that the user can act on.
    onLog: (level, log, report) => void (log.id?.includes("/node_modules/") || report(level, log)),
  });

  const generated = await build
    .generate({ dir: ".", format: "esm", codeSplitting: false, sourcemap: "hidden" })
    .catch((error) => {
      imports.faults.add(error.message);
    });
  const faults = [...imports.faults, ...files.faults()];
  if (!generated || faults.length > 0) throw new Error(faults.sort().join("\n"));
  const [{ code, map }] = generated.output;
  const origins = JSON.stringify(originsOf(code, new SourceMap(JSON.parse(String(map)))));
  const whole = `${rewriteUnicodePropertyEscapes(code) ?? code}\nconst WASMCRON_ORIGINS = ${JSON.stringify(origins)};\n`;
  return { code: whole, notes: imports.notes() };
}

/**
 * Where each line comes from, for stack traces. The SDK's own lines have no origin.
 *
 * @param {string} code
 * @param {SourceMap} map
 * @returns {[string[], ([number, number] | 0)[]]}
 */
function originsOf(code, map) {
  /** @type {Map<string, number>} */
  const files = new Map();
  /** @type {([number, number] | 0)[]} */
  const lines = code.split(/\r\n|[\r\n\u2028\u2029]/).map((text, line) => {
    const found = map.findEntry(line, text.length - text.trimStart().length);
    if (!("originalSource" in found) || found.generatedLine !== line || isOurs(resolve(found.originalSource))) {
      return 0;
    }
    const file = files.get(found.originalSource) ?? files.size;
    files.set(found.originalSource, file);
    return [file, found.originalLine + 1];
  });
  return [[...files.keys()], lines];
}
