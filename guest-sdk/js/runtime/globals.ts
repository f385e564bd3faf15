// Node's globals. This is evaluated once, while the handler is built, so it costs an attempt nothing. For the same
// reason nothing here may call the host before it is used.

import { Buffer } from "../node/buffer.js";
import process from "../node/process.js";
import { lacking } from "./errors.js";
import { fetch } from "./fetch.js";
import "./proxies.js";
import "./stacks.js";
import { clearImmediate, clearInterval, clearTimeout, setImmediate, setInterval, setTimeout } from "./timers.js";
import { define } from "./web.js";

define(globalThis, { global: globalThis, process, Buffer, fetch });
define(globalThis, { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate });

// undici, which many packages load, names it. There are no threads, so there is never a port.
define(globalThis, lacking("globalThis", "MessagePort", "give the job `shards`"));

// The engine's `subtle` has four of the twelve functions. Few handlers use any, so the whole is loaded on demand.
const webCrypto = (): typeof import("../node/crypto/subtle.js") => require("../node/crypto/subtle.js");
Object.defineProperty(Crypto.prototype, "subtle", { get: () => webCrypto().subtle, configurable: true });
for (const name of ["CryptoKey", "SubtleCrypto"] as const) {
  Object.defineProperty(globalThis, name, { get: () => webCrypto()[name], configurable: true });
}
