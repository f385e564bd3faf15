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
];

/** @type {(bindings: string) => string} */
export const mended = (bindings) =>
  REPAIRS.reduce((code, [fault, repair]) => {
    if (code.search(fault) < 0) throw new Error(`the bindings of this ComponentizeJS have no ${fault}`);
    return code.replace(fault, repair);
  }, bindings);

/**
 * The engine aborts when its objects take more than 32 MiB, which a few hundred thousand rows do. It has no setting for
 * that, so this changes the one instruction that stores the number. The job's `limits.memory` still holds.
 *
 * @type {(engine: Buffer) => Buffer}
 */
export function withoutHeapLimit(engine) {
  // `i32.const 33554432` or `i32.const -1`, and then `i32.store`.
  const [limited, unlimited] = [Buffer.from("4180808010360200", "hex"), Buffer.from("41ffffff7f360200", "hex")];
  const at = engine.indexOf(limited);
  if (at < 0 || at !== engine.lastIndexOf(limited))
    throw new Error("the engine of this ComponentizeJS sets its heap's limit in another way");
  return engine.fill(unlimited, at, at + unlimited.length);
}
