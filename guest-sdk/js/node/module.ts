// `node:module`. The builder turns a `require` that `createRequire` made into an import, if its argument is literal.

import { coded, lacking } from "../runtime/errors.js";

/** `wasmcron build` puts in their names. */
declare const WASMCRON_BUILTINS: string[];

function missing(name: string): never {
  throw coded("MODULE_NOT_FOUND", `Cannot find module '${name}'; only a module that is named literally is bundled`);
}

const requireByName = Object.assign((name: string): never => missing(name), { resolve: missing, cache: {} });

export default {
  builtinModules: WASMCRON_BUILTINS,
  isBuiltin: (name: string): boolean => WASMCRON_BUILTINS.includes(name.replace(/^node:/, "")),
  createRequire: (): typeof requireByName => requireByName,
  ...lacking("module", "Module register registerHooks", "all code is bundled when the handler is built"),
};
