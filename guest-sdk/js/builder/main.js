// `node main.js ENTRY`, in a project's directory: writes bundle.js and defaults.json into .wasmcron/build/.
// It runs none of the project's code.

import { readFileSync, writeFileSync } from "node:fs";

import { bundle } from "./bundle.js";
import { readDefaults } from "./defaults.js";

const entry = String(process.argv[2]);
try {
  writeFileSync(".wasmcron/build/bundle.js", await bundle(entry));
  writeFileSync(".wasmcron/build/defaults.json", JSON.stringify(readDefaults(entry, readFileSync(entry, "utf8"))));
} catch (error) {
  const message = error instanceof Error ? error.message : String(error);
  console.error(process.stderr.isTTY ? message : (await import("node:util")).stripVTControlCharacters(message));
  process.exitCode = 1;
}
