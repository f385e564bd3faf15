// What stands in for each of Node's modules.

import { resolve } from "node:path";

export const SDK = resolve(".wasmcron/sdk/js");

const JCO = "@bytecodealliance/jco-std/wasi/0.2.x/node/24.x.x";

/** @type {(file: string) => string} */
const defaultOf = (file) => `require(${JSON.stringify(file)}).default`;
/** @type {(name: string) => string} */
const own = (name) => defaultOf(resolve(SDK, `node/${name}.ts`));
/** @type {(names: string, find: (name: string) => string) => Record<string, string>} */
const each = (names, find) => Object.fromEntries(names.split(" ").map((name) => [name, find(name)]));

/** Those that load, and throw when they are used. A handler's own code cannot import them. */
export const ABSENT = each(
  "child_process cluster dgram domain http2 inspector repl sqlite test trace_events v8 vm wasi worker_threads",
  (name) => `${own("absent")}.${name}`,
);

/** An expression for the exports of each. */
export const BUILTINS = {
  ...ABSENT,
  ...each("buffer console crypto dns events fs http https module net os path process timers tls url util zlib", own),
  ...each("assert async_hooks diagnostics_channel perf_hooks readline stream stream/consumers string_decoder", (name) =>
    defaultOf(`${JCO}/${name.replace("_", "-")}`),
  ),
  ...each("constants punycode querystring", (name) => defaultOf(`unenv/node/${name}`)),
  ...each(
    "assert/strict dns/promises fs/promises path/posix path/win32 readline/promises stream/promises timers/promises util/types",
    (name) => {
      const [parent, member] = name.split("/");
      return `require("node:${parent}").${member}`;
    },
  ),
  "stream/web": own("web-streams"),
  sys: own("util"),
  tty: `${own("absent")}.tty`,
};

/** What those parts import in their turn, where the SDK has it. */
export const REDIRECTS = {
  "jco:node/fs@0.1.0": own("fs/host"),
  "process/": own("process"),
  "string_decoder/": 'require("node:string_decoder")',
  "abort-controller": "globalThis",
};
