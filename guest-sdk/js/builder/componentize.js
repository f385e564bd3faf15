// `node componentize.js`, in a project's .wasmcron/build/: makes handler.wasm from bundle.js and wit/.
//
// ComponentizeJS splices the WIT world into the engine, takes a snapshot after loading the bundle, and then stubs the
// imports that only that load needed. The first and the last step are slow and do not depend on the bundle, so their
// results are kept with the tools. This reaches into the pinned version of ComponentizeJS.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { deserialize, serialize } from "node:v8";

// @ts-ignore: the paths hold only where `wasmcron build` installs this file.
import { splicer } from "../node_modules/@bytecodealliance/componentize-js/lib/spidermonkey-embedding-splicer.js";
// @ts-ignore
import { componentize } from "@bytecodealliance/componentize-js";
// @ts-ignore
import { _addPreopen } from "@bytecodealliance/preview2-shim/filesystem";

import { mendedBindings, mendedEngine } from "./repairs.js";
import { withoutData, withState } from "./sections.js";

const witFiles = readdirSync("wit", { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".wit"));
const sources = [join(import.meta.dirname, "repairs.js"), ...witFiles.sort().map((path) => join("wit", path))];
const version = sources.reduce((hash, path) => hash.update(readFileSync(path)), createHash("sha256")).digest("hex");

/**
 * @template T
 * @param {string} step
 * @param {() => T} make
 * @returns {T}
 */
function kept(step, make) {
  const file = join(import.meta.dirname, "..", `${step}-${version.slice(0, 12)}`);
  if (!existsSync(file)) {
    // Another project may be building too.
    writeFileSync(`${file}.${process.pid}`, serialize(make()), { flush: true });
    renameSync(`${file}.${process.pid}`, file);
  }
  return deserialize(readFileSync(file));
}

const { spliceBindings, stubWasi } = splicer;
splicer.spliceBindings = (/** @type {Buffer} */ engine, /** @type {unknown[]} */ ...inputs) => {
  const spliced = kept("spliced", () => spliceBindings(mendedEngine(engine), ...inputs));
  return { ...spliced, jsBindings: mendedBindings(spliced.jsBindings) };
};
splicer.stubWasi = (/** @type {Uint8Array} */ snapshot, /** @type {unknown[]} */ ...inputs) => {
  return withState(kept("stubbed", () => withoutData(stubWasi(snapshot, ...inputs))), snapshot);
};

// The splicer is WebAssembly itself, and reads the WIT through WASI.
_addPreopen("/", "/");
try {
  const options = { sourceName: "bundle.js", witPath: resolve("wit"), worldName: "javascript", disableFeatures: ["fetch-event"] };
  const { component } = await componentize(readFileSync("bundle.js", "utf8"), options);
  writeFileSync("handler.wasm", component);
} catch (error) {
  console.error(error instanceof Error ? error.message : String(error));
  process.exitCode = 1;
}
