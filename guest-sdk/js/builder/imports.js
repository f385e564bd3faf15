// Resolves imports as Node would, and finds every one that cannot work in the sandbox.

import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

import { ABSENT, BUILTINS, REDIRECTS, SDK } from "./builtins.js";

const HERE = fileURLToPath(import.meta.url);
/** Where the packages are that the SDK is made of. */
const TOOLS = resolve(HERE, "../../node_modules") + sep;
const VIRTUAL = "\0wasmcron:";
/** Node knows these only with their prefix. */
const PREFIXED = ["sqlite", "test"];
/** They matter to a job that wants them, and throw where a package merely mentions the others. */
const NOTEWORTHY = ["child_process", "dgram", "http2", "worker_threads"];

/** @typedef {{ dir: string, name: string, manifest: Record<string, any> }} Package */

/** @type {(file: string) => boolean} */
export const isOurs = (file) => file.startsWith("\0") || file.startsWith(SDK + sep) || file.startsWith(TOOLS);

/** @type {Map<string, Package | undefined>} */
const packages = new Map();

/**
 * The installed package that a file is part of. A handler's own files have none.
 *
 * @param {string} file
 * @returns {Package | undefined}
 */
export function packageOf(file) {
  const [dir, name] = /^.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file) ?? [];
  if (!dir || !name) return undefined;
  if (!packages.has(dir)) {
    const manifest = join(dir, "package.json");
    packages.set(dir, { dir, name, manifest: existsSync(manifest) ? JSON.parse(readFileSync(manifest, "utf8")) : {} });
  }
  return packages.get(dir);
}

/** @type {(found: Package) => boolean} */
function isNative({ dir, manifest }) {
  const binaries = Object.keys(manifest.optionalDependencies ?? {}).some((name) => /linux-(x64|arm64)/.test(name));
  return binaries || Boolean(manifest.napi) || existsSync(join(dir, "binding.gyp"));
}

/** @type {(from: Package, id: string) => boolean} */
function isNeeded({ manifest }, id) {
  const name = /^(@[^/]+\/)?[^/]+/.exec(id)?.[0] ?? id;
  return name in { ...manifest.dependencies } && !(name in { ...manifest.optionalDependencies });
}

export class Imports {
  /** One line for each thing that fails the build. @type {Set<string>} */
  faults = new Set();
  /** The absent modules that each package imports. @type {Map<string, Set<string>>} */
  #absent = new Map();

  /** @returns {import("rolldown").Plugin} */
  plugin() {
    const find = this.#find.bind(this);
    return {
      name: "imports",
      resolveId: {
        filter: { id: /^[^./\0]|\.node$/ },
        handler(id, importer = "", { kind }) {
          return find(id, importer, kind, (from) => this.resolve(id, from, { kind, skipSelf: true }));
        },
      },
      // As CommonJS, so that `require` gives the module itself, and `import` finds its members.
      load: {
        filter: { id: /^\0wasmcron:/ },
        handler: (id) => `module.exports = ${id.slice(VIRTUAL.length, -".cjs".length)};`,
      },
    };
  }

  /** @returns {string[]} */
  notes() {
    const users = [...this.#absent].map(([name, modules]) => `${name} (${[...modules].sort().join(", ")})`).sort();
    return users.length > 0
      ? [`note: these packages import modules that throw if they are used: ${users.join(", ")}`]
      : [];
  }

  /**
   * @param {string} id
   * @param {string} importer
   * @param {string} kind
   * @param {(from: string) => Promise<{ id: string } | null>} lookUp
   * @returns {Promise<string | { id: string } | null>}
   */
  async #find(id, importer, kind, lookUp) {
    /** @type {(expression: string) => string} */
    const virtual = (expression) => `${VIRTUAL}${expression}.cjs`;
    const [name, from, file] = [id.replace(/^node:/, ""), packageOf(importer), relative(".", importer)];
    if (id === "wasmcron") return resolve(SDK, "src/index.ts");
    if (isOurs(importer) && Object.hasOwn(REDIRECTS, id)) return virtual(Reflect.get(REDIRECTS, id));

    if (Object.hasOwn(BUILTINS, name) && !PREFIXED.includes(id)) {
      if (name in ABSENT && !from && !isOurs(importer)) {
        this.faults.add(
          `${file} imports "${id}", which the sandbox lacks; do without it, or run this as a \`command\` job`,
        );
      }
      if (NOTEWORTHY.includes(name) && from)
        this.#absent.set(from.name, (this.#absent.get(from.name) ?? new Set()).add(name));
      return virtual(Reflect.get(BUILTINS, name));
    }
    if (isOurs(importer)) return lookUp(importer.startsWith(TOOLS) ? importer : HERE);

    const found = id.endsWith(".node") ? null : await lookUp(importer);
    const target = found && packageOf(found.id);
    const isAddOn =
      id.endsWith(".node") || found?.id.endsWith(".node") || (target && target !== from && isNative(target));
    if (found && !isAddOn) return found;

    // A package asks for what it can do without at run time, and catches this error.
    if (!from || kind === "import-statement" || isNeeded(from, id)) {
      const who = from ? `the package ${from.name}` : file;
      const why = isAddOn
        ? "which has native code; use a package in plain JavaScript, or run this as a `command` job"
        : id.startsWith("node:")
          ? "which the sandbox lacks; do without it, or run this as a `command` job"
          : "which is not installed; add it with `npm install`";
      this.faults.add(`${who} imports "${id}", ${why}`);
    }
    const message = JSON.stringify(
      `Cannot find module '${id.startsWith(".") ? join(basename(dirname(importer)), id) : id}'`,
    );
    return virtual(`(() => { throw Object.assign(new Error(${message}), { code: "MODULE_NOT_FOUND" }); })()`);
  }
}
