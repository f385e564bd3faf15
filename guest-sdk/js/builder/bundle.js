// The handler, its packages and the SDK as the one module that the engine takes.

import { isBuiltin, SourceMap } from "node:module";
import { relative, resolve } from "node:path";

import { rolldown } from "rolldown";

// The engine has no Unicode tables, so `\p{...}` must be spelled out. This keeps each line where it is.
// @ts-ignore: the path holds only where `wasmcron build` installs this file.
import { rewriteUnicodePropertyEscapes } from "../node_modules/@bytecodealliance/jco/dist/engine-compat.js";

const SDK = resolve(".wasmcron/sdk/js/src");
const MAIN = "\0main";

/**
 * @param {string} entry
 * @returns {Promise<string>}
 */
export async function bundle(entry) {
  const main = `
    import { attempt } from ${JSON.stringify(resolve(SDK, "attempt.ts"))};
    export const run = () => attempt(() => import(${JSON.stringify(resolve(entry))}));`;
  const build = await rolldown({
    input: MAIN,
    // The engine has the web's APIs and none of Node's, so a package's browser version is the one that works.
    platform: "browser",
    external: /^(wasmcron|wasi):/,
    resolve: { conditionNames: ["worker", "browser", "default"] },
    transform: { target: "es2022", define: { "process.env.NODE_ENV": '"production"' } },
    checks: { pluginTimings: false },
    plugins: [
      {
        name: "wasmcron",
        resolveId: (id) => (id === MAIN ? MAIN : id === "wasmcron" ? resolve(SDK, "index.ts") : null),
        load: (id) => (id === MAIN ? main : null),
      },
    ],
    onLog: (level, log, report) => report(...judge(level, log)),
  });
  const { output } = await build.generate({ dir: ".", format: "esm", codeSplitting: false, sourcemap: "hidden" });
  const [{ code, map }] = output;
  const origins = JSON.stringify(originsOf(code, new SourceMap(JSON.parse(String(map)))));
  return `${rewriteUnicodePropertyEscapes(code) ?? code}\nconst WASMCRON_ORIGINS = ${JSON.stringify(origins)};\n`;
}

/**
 * Nothing can be imported later, so an import that is not found now is an error.
 *
 * @param {import("rolldown").LogLevel} level
 * @param {import("rolldown").RolldownLog} log
 * @returns {[import("rolldown").LogLevel | "error", import("rolldown").RolldownLog]}
 */
function judge(level, log) {
  if (log.code !== "UNRESOLVED_IMPORT") return [level, log];
  const [name, file] = [String(log.exporter), relative(".", String(log.id))];
  const fix = isBuiltin(name)
    ? "which is part of Node; the sandbox has only the web's APIs, so use those, or a package that runs in a browser"
    : "which is not installed; add it with `npm install`";
  return ["error", { message: `${file} imports "${name}", ${fix}` }];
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
    if (!("originalSource" in found) || found.generatedLine !== line || found.originalSource.startsWith(".wasmcron/")) {
      return 0;
    }
    const file = files.get(found.originalSource) ?? files.size;
    files.set(found.originalSource, file);
    return [file, found.originalLine + 1];
  });
  return [[...files.keys()], lines];
}
