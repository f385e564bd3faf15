// Mends the JavaScript that ComponentizeJS generates for calls to the host.

/** @type {[RegExp, string][]} */
const REPAIRS = [
  // Results are arrays of the handler's own kind.
  [/^let \{ TextEncoder, TextDecoder \} = contentGlobal;/, "let { TextEncoder, TextDecoder, Uint8Array } = contentGlobal;"],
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
