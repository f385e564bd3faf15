// `node main.js ENTRY`, in a project's directory: writes bundle.js, defaults.json and files.json into .wasmcron/build/.
// It runs none of the project's code.

import { readFileSync, writeFileSync } from "node:fs";

import { bundle } from "./bundle.js";
import { readDefaults } from "./defaults.js";
import { Files } from "./files.js";

const entry = String(process.argv[2]);
try {
  const manifest = JSON.parse(readFileSync("package.json", "utf8").trimStart());
  const files = new Files();
  files.addListed(manifest.wasmcron?.files);
  const { code, notes } = await bundle(entry, Object.keys({ ...manifest.dependencies }), files);
  writeFileSync(".wasmcron/build/bundle.js", code);
  writeFileSync(".wasmcron/build/files.json", JSON.stringify(files.all()));
  writeFileSync(".wasmcron/build/defaults.json", JSON.stringify(readDefaults(entry, readFileSync(entry, "utf8"))));
  for (const note of [...notes, ...files.notes()]) console.error(note);
} catch (error) {
  const message = error instanceof Error ? error.message : String(error);
  console.error(process.stderr.isTTY ? message : (await import("node:util")).stripVTControlCharacters(message));
  process.exitCode = 1;
}
