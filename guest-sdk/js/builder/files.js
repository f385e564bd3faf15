// The files that a handler reads at run time. The project's directory is `/app` in the sandbox.

import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

import { parseSync, Visitor } from "rolldown/utils";

import { edited, MODULES } from "./edits.js";
import { isOurs, packageOf } from "./imports.js";

/** @typedef {import("rolldown/utils").ESTree.Node} Node */

const MAX_BYTES = 64 << 20;
/** Stands for a part of a path that only the running code knows. */
const UNKNOWN = "\0";
const PRIVATE = /credential|secret|token\.|\.(db|env|key|p12|pfx|sqlite3?|wasm)$/i;
const READERS = /^(readFile|readdir|opendir)(Sync)?$|^createReadStream$/;
const MENTIONS =
  /__dirname|__filename|import\.meta|createRequire|getBuiltinModule|readFile|readdir|createReadStream|process\.cwd/;

/** @type {(file: string) => string} */
const inSandbox = (file) => join("/app", relative(".", file));
/** @type {(dir: string, file: string) => boolean} */
const isBelow = (dir, file) => file.startsWith(dir + sep);
/** @type {(node: Node) => string} */
const nameOf = (node) =>
  node.type === "Identifier" ? node.name : node.type === "MemberExpression" ? nameOf(node.property) : "";

export class Files {
  /** Their absolute paths. @type {Set<string>} */
  #found = new Set();
  /** The project's files that the code names, and that look private. @type {Set<string>} */
  #withheld = new Set();
  /** The places where the project's code computes the name of a file beside it or above it. @type {Set<string>} */
  #computed = new Set();
  #hasList = false;

  /** @returns {import("rolldown").Plugin} */
  plugin() {
    return {
      name: "files",
      transform: {
        filter: { id: MODULES, code: MENTIONS },
        handler: (code, file) => {
          if (isOurs(file)) return null;
          const { program } = parseSync(file, code);
          for (const { path, start, isComputed } of pathsIn(program, file)) {
            // A directory above the module holds source, and often secrets, so it is never taken whole.
            if (!isBelow(path, file)) {
              this.#addNamed(path, file);
            } else if (isComputed && isBelow(resolve(), path + sep) && !packageOf(file)) {
              this.#computed.add(`${relative(".", file)}:${code.slice(0, start).split("\n").length}`);
            }
          }
          // Each line stays where it was.
          return { code: withLocation(program, code, file), map: null };
        },
      },
    };
  }

  /** @param {unknown} listed `wasmcron.files` in package.json */
  addListed(listed) {
    if (listed === undefined) return;
    if (!Array.isArray(listed))
      throw new Error('package.json: "wasmcron.files" must be a list of files and directories');
    this.#hasList = true;
    for (const name of listed) {
      if (!existsSync(name) || !isBelow(resolve(), resolve(name))) {
        throw new Error(
          `package.json: "wasmcron.files" lists ${name}, which is no file or directory below the project's`,
        );
      }
      for (const file of below(resolve(name))) this.#found.add(file);
    }
  }

  /** @returns {string[]} one line for each thing that fails the build */
  faults() {
    const fix = 'list those that it may mean in package.json, as "wasmcron": { "files": [...] }, which may be empty';
    return [...(this.#hasList ? [] : this.#computed)].map(
      (place) => `${place} computes a file's name, so the build cannot tell which files to bundle; ${fix}`,
    );
  }

  /** @returns {Record<string, string>} the file for each path in the sandbox */
  all() {
    const sizes = [...this.#found].sort().map((file) => ({ file, size: statSync(file).size }));
    if (sizes.reduce((sum, { size }) => sum + size, 0) > MAX_BYTES) {
      const largest = relative(".", sizes.reduce((a, b) => (b.size > a.size ? b : a)).file);
      throw new Error(
        `the handler's files have more than 64 MiB, the largest being ${largest}; grant their directory in \`allow.read_dirs\` instead`,
      );
    }
    return Object.fromEntries(sizes.map(({ file }) => [inSandbox(file), file]));
  }

  /** @returns {string[]} */
  notes() {
    const own = [...this.#found]
      .filter((file) => !packageOf(file))
      .map((file) => relative(".", file))
      .sort();
    const more = own.length > 10 ? ` and ${own.length - 10} more` : "";
    const advice = 'if the handler needs it, list it as "wasmcron.files" in package.json';
    const warnings = [...this.#withheld]
      .filter((file) => !this.#found.has(file))
      .map((file) => `warning: ${relative(".", file)} looks private, so it is not bundled; ${advice}`);
    const carried = `note: the handler carries these files: ${own.slice(0, 10).join(", ")}${more}`;
    return own.length > 0 ? [carried, ...warnings] : warnings;
  }

  /**
   * A handler is copied to stores and hosts, so a hidden file or one that looks private goes into it only if it is listed.
   *
   * @param {string} named a file or a directory
   * @param {string} source the module that names it
   */
  #addNamed(named, source) {
    const root = packageOf(source)?.dir ?? resolve();
    const isPlain = (/** @type {string} */ file) =>
      isBelow(root, file) && !/(^|\/)(\.|node_modules(\/|$))/.test(relative(root, file));
    if (!isPlain(named) || named === source || !existsSync(named)) return;
    for (const file of below(named)) {
      const isSecret = () => statSync(file).size < 1 << 20 && readFileSync(file).includes("PRIVATE KEY-----");
      if (!isPlain(realpathSync(file)) || file.endsWith(".node")) continue;
      const isOwn = !packageOf(file);
      if (!isSecret() && !(isOwn && PRIVATE.test(relative(".", file)))) this.#found.add(file);
      else if (isOwn) this.#withheld.add(file);
    }
  }
}

/**
 * The file itself, or what the directory holds that is not hidden.
 *
 * @param {string} path
 * @returns {string[]}
 */
function below(path) {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat?.isDirectory()) return stat?.isFile() ? [path] : [];
  return readdirSync(path).flatMap((name) =>
    name.startsWith(".") || name === "node_modules" ? [] : below(join(path, name)),
  );
}

/**
 * The paths that a module builds from its own, and the relative ones that it reads. A path that is partly unknown
 * counts as its directory.
 *
 * @param {import("rolldown/utils").ESTree.Program} program
 * @param {string} file
 * @returns {{ path: string, start: number, isComputed: boolean }[]}
 */
function pathsIn(program, file) {
  const known = new Map([
    ["__dirname", dirname(file)],
    ["__filename", file],
  ]);

  /** @type {(node: Node) => string} */
  const valueOf = (node) => {
    switch (node.type) {
      case "Literal":
        return typeof node.value === "string" ? node.value : UNKNOWN;
      case "Identifier":
        return known.get(node.name) ?? UNKNOWN;
      case "MemberExpression":
        if (node.object.type === "MetaProperty") return nameOf(node) === "dirname" ? dirname(file) : file;
        return nameOf(node) === "pathname" ? valueOf(node.object) : UNKNOWN;
      case "BinaryExpression":
        return node.operator === "+" ? valueOf(node.left) + valueOf(node.right) : UNKNOWN;
      case "TemplateLiteral":
        return node.quasis
          .map(({ value }, at) => value.cooked + (node.expressions[at] ? valueOf(node.expressions[at]) : ""))
          .join("");
      case "NewExpression":
      case "CallExpression": {
        const name = nameOf(node.callee);
        if (!/^(join|resolve|dirname|fileURLToPath|URL|cwd)$/.test(name)) return UNKNOWN;
        const [first = UNKNOWN, ...rest] = node.arguments.map(valueOf);
        if (name === "cwd") return resolve();
        if (name === "URL") return rest[0] === file ? join(dirname(file), first) : UNKNOWN;
        return name === "dirname" && !first.includes(UNKNOWN) ? dirname(first) : join(first, ...rest);
      }
      default:
        return UNKNOWN;
    }
  };

  /** @type {ReturnType<typeof pathsIn>} */
  const paths = [];
  /** @type {(node: Node) => void} */
  const add = (node) => {
    const value = valueOf(node);
    const isComputed = isAbsolute(value) && value.includes(UNKNOWN);
    paths.push({ path: resolve(value.replace(/[^/]*\0.*/s, "")), start: node.start, isComputed });
  };
  /** @type {Set<Node>} */
  const parts = new Set();
  /** @type {(node: Node, ...inner: Node[]) => void} */
  const consider = (node, ...inner) => {
    if (!isAbsolute(valueOf(node))) return;
    if (!parts.has(node)) add(node);
    for (const part of inner) parts.add(part);
  };
  new Visitor({
    VariableDeclarator: ({ id, init }) => void (id.type === "Identifier" && init && known.set(id.name, valueOf(init))),
    TemplateLiteral: (node) => consider(node, ...node.expressions),
    BinaryExpression: (node) => consider(node, node.left),
    NewExpression: (node) => consider(node),
    CallExpression(node) {
      consider(node, ...node.arguments);
      if (READERS.test(nameOf(node.callee)) && node.arguments[0] && !packageOf(file)) add(node.arguments[0]);
    },
  }).visit(program);
  return paths;
}

/**
 * Tells a module where it is in the sandbox, and lets the bundler see the modules that it loads in roundabout ways.
 *
 * @param {import("rolldown/utils").ESTree.Program} program
 * @param {string} code
 * @param {string} file
 * @returns {string}
 */
function withLocation(program, code, file) {
  const [filename, folder] = [inSandbox(file), dirname(inSandbox(file))];
  const meta = JSON.stringify({ url: `file://${encodeURI(filename)}`, filename, dirname: folder });
  const free = new Map([
    ["__filename", filename],
    ["__dirname", folder],
  ]);
  /** @type {import("./edits.js").Edit[]} */
  const edits = [];
  new Visitor({
    MetaProperty: ({ start, end, meta: { name } }) =>
      void (name === "import" && edits.push([start, end, `Object(${meta})`])),
    VariableDeclarator({ id, init }) {
      free.delete(nameOf(id));
      const isMadeRequire =
        nameOf(id) === "require" && init?.type === "CallExpression" && nameOf(init.callee) === "createRequire";
      if (isMadeRequire) edits.push([id.start, id.end, "madeRequire"]);
    },
    ImportSpecifier: ({ local }) => void free.delete(local.name),
    CallExpression({ callee, arguments: [name] }) {
      if (nameOf(callee) === "getBuiltinModule" && name?.type === "Literal")
        edits.push([callee.start, name.start, "require("]);
    },
  }).visit(program);

  const declarations = [...free]
    .filter(([name]) => code.includes(name))
    .map(([name, path]) => `var ${name} = ${JSON.stringify(path)};`);
  return declarations.join("") + edited(code, edits).replace(/^#!/, "//");
}
