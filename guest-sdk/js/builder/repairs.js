// Repairs to the pinned ComponentizeJS: to its engine, and to the JavaScript that it generates for calls to the host.
// Each fails the build if what it repairs is not there, so an upgrade cannot lose one unnoticed.

/** @type {[RegExp, string][]} */
const REPAIRS = [
  // Results and errors are of the handler's own kind.
  [
    /^let \{ TextEncoder, TextDecoder \} = contentGlobal;/,
    "let { TextEncoder, TextDecoder, Uint8Array, Error, TypeError } = contentGlobal;",
  ],
  // The SDK drops each resource itself, and the event loop hands pollables over to the engine.
  [/^let repCnt = 1;$/m, "class FinalizationRegistry { register() {} unregister() {} } $&"],
  // Nothing told of a rejection that is not handled. `mendedEngine` makes `print` return the set of those.
  [/^let repTable = /m, "Object.defineProperty(contentGlobal, 'WASMCRON_REJECTED', { value: print() });\n$&"],
  // A resource with no methods got no class.
  [/^let repTable = /m, "class import_network_0_2_0$Network {} $&"],
  // Arguments were never freed, so a handler needed as much memory as it had ever sent.
  [
    /delete globalThis\.\$bindings;/,
    `$&
    const $arguments = [], $allocate = $realloc;
    $realloc = (old, oldSize, align, size) => {
      const address = $allocate(old, oldSize, align, size);
      $arguments.push(address);
      return address;
    };`,
  ],
  [/^ *(ret = )? *\$import_[\w$]+\(.*\);$/gm, "$& while ($$arguments.length > 0) $$dealloc($$arguments.pop());"],
  // The engine takes a 32-bit argument as signed, and garbled those from 2^31 up.
  [/(function toUint32\(val\) \{\s+return val) >>> 0;/, "$1 | 0;"],
  // Strings were measured in a loop over their characters.
  [
    /let len = 0;\s+let codepoints = 0;[^]*?return res;/,
    `const bytes = TEXT_ENCODER_UTF8.encode(s), ptr = realloc(0, 0, 1, bytes.length);
    new Uint8Array(memory.buffer, ptr, bytes.length).set(bytes);
    return { ptr, len: bytes.length };`,
  ],
  // Each call described itself twice, for a log that is off.
  [/_debugLog\('[^']*', \{[^{}]*\}\);/g, ""],
  // The engine makes a built-in when it is first used, so every attempt made those for promises, bytes and iterators.
  [/^ *let run;$/m, "let run = async () => 'a rehearsal'; export_run($$realloc(0, 0, 4, 12)); [].values().next();"],
];

/** @type {(bindings: string) => string} */
export const mendedBindings = (bindings) =>
  REPAIRS.reduce((code, [fault, repair]) => {
    if (code.search(fault) < 0) throw new Error(`the bindings of this ComponentizeJS have no ${fault}`);
    return code.replace(fault, repair);
  }, bindings);

/** Instructions of the engine, and as many bytes to take their place. @type {[string, string][]} */
const ENGINE_REPAIRS = [
  // The engine aborts when its objects take more than 32 MiB, which a few hundred thousand rows do, and has no setting
  // for that. So `i32.const 33554432, i32.store` stores -1. The job's `limits.memory` still holds.
  ["4180808010 360200", "41ffffff7f 360200"],
  // The engine keeps a `Set` of unhandled rejections, out of JavaScript's reach. So the start of `print`, which only
  // the bindings see and never call, now loads that set's address, tags it as an object, stores that as the result,
  // and returns true. The block that the rest of the function closes is still opened.
  [
    "2300 419001 6b 2203 2400 027f 4100 2000 41c4c68201 280200 2204 10fa28 45 0d00 1a",
    "2002 41fcf99101 350200 4280808080c071 84 370300 4101 0f 027f 01010101010101",
  ],
];

/** @type {(hex: string) => Buffer} */
const bytesOf = (hex) => Buffer.from(hex.replaceAll(" ", ""), "hex");

/** @type {(engine: Buffer) => Buffer} */
export function mendedEngine(engine) {
  for (const [fault, repair] of ENGINE_REPAIRS) {
    const at = engine.indexOf(bytesOf(fault));
    if (at < 0 || at !== engine.lastIndexOf(bytesOf(fault)))
      throw new Error(`the engine of this ComponentizeJS does not have ${fault} exactly once`);
    engine.set(bytesOf(repair), at);
  }
  return engine;
}
