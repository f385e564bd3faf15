import assert from "node:assert/strict";
import EventEmitter, { on, once } from "node:events";
import { createRequire } from "node:module";
import os from "node:os";
import path from "node:path";
import { performance } from "node:perf_hooks";
import querystring from "node:querystring";
import { StringDecoder } from "node:string_decoder";
import url from "node:url";
import util from "node:util";

import { failure, pick, steps } from "../outcomes.js";

const require = createRequire(import.meta.url);

function Old() {
  EventEmitter.call(this);
}
util.inherits(Old, EventEmitter);

export default () =>
  steps({
    async events() {
      const [emitter, seen] = [new Old(), []];
      emitter.once("a", (value) => seen.push(value)).prependListener("a", () => seen.push("first"));
      const later = on(emitter, "a");
      setImmediate(() => emitter.emit("a", 1));
      return [
        await once(emitter, "a"),
        (await later.next()).value,
        seen,
        await failure(() => new Old().emit("error", new Error("unheard")), "message"),
      ];
    },
    path: () => [
      path.join("a", "../b/", "c.tar.gz"),
      path.parse("/a/b.txt"),
      path.relative("/a/b", "/a/c"),
      path.resolve("/x", "y"),
      path.win32.basename("C:\\a\\b"),
    ],
    url: () => [
      pick(url.parse("postgres://u:p%2F@h:5/db?a=1&a=2#x", true), "auth", "host", "port", "pathname", "query", "hash"),
      url.format({ protocol: "https", host: "h", pathname: "a b", query: { q: "ä" } }),
      url.fileURLToPath(url.pathToFileURL("/a b/#c")),
      path.basename(url.fileURLToPath(import.meta.url)),
    ],
    querystring: () => [querystring.stringify({ a: [1, 2], b: "ü &" }), querystring.parse("a=1&a=2&b=%C3%BC+x")],
    util: async () => [
      util.format("%s has %d: %j %o", "it", 2, { a: 1 }, "x", [1]),
      util.inspect({ map: new Map([[1, new Date(0)]]), list: ["a", null] }),
      await util.promisify((value, done) => done(null, value))(3),
      await util.promisify(setTimeout)(1, "slept"),
      util.isDeepStrictEqual([{ a: 1 }], [{ a: 1 }]),
      [util.types.isDate(new Date()), util.types.isProxy(new Proxy({}, {})), util.types.isProxy({})],
      util.parseArgs({ args: ["--day", "mon"], options: { day: { type: "string" } } }).values,
    ],
    decoder() {
      const decoder = new StringDecoder("utf8");
      return [decoder.write(Buffer.of(0xe2, 0x82)), decoder.end(Buffer.of(0xac))];
    },
    assert: () => failure(() => assert.deepEqual({ a: 1 }, { a: "1" }), "name", "code", "operator"),
    system: () => [os.EOL, os.platform(), typeof os.hostname(), typeof performance.now()],
    require: () => [
      require("../../package.json").name,
      require("node:events") === EventEmitter,
      process.getBuiltinModule("node:path") === path,
    ],
  });
