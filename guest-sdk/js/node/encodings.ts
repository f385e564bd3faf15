// Text to bytes and back, in Node's encodings. The engine's native code does the work wherever it can.

import { coded } from "../runtime/errors.js";

interface Encoding {
  encode(text: string): Uint8Array;
  decode(bytes: Uint8Array): string;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** A call takes only so many arguments. */
function fromCodes(codes: Uint8Array | Uint16Array): string {
  let text = "";
  for (let at = 0; at < codes.length; at += 8192) {
    text += String.fromCharCode.apply(null, codes.subarray(at, at + 8192) as unknown as number[]);
  }
  return text;
}

function toCodes<T extends Uint8Array | Uint16Array>(text: string, codes: T): T {
  for (let at = 0; at < text.length; at++) codes[at] = text.charCodeAt(at);
  return codes;
}

function toLatin1(text: string): Uint8Array {
  const bytes = encoder.encode(text);
  return bytes.length === text.length ? bytes : toCodes(text, new Uint8Array(text.length));
}

/** Node takes both alphabets, skips other characters, and stops at the padding. */
function fromBase64(text: string): Uint8Array {
  try {
    return Uint8Array.fromBase64(text);
  } catch {
    const digits = text
      .split("=", 1)[0]!
      .replaceAll("-", "+")
      .replaceAll("_", "/")
      .replace(/[^A-Za-z0-9+/]+/g, "");
    return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  }
}

/** Node stops at the first pair that is not hexadecimal. */
function fromHex(text: string): Uint8Array {
  try {
    return Uint8Array.fromHex(text);
  } catch {
    return Uint8Array.fromHex(text.slice(0, text.search(/[^0-9a-f]|$/i) & ~1));
  }
}

export const utf8: Encoding = { encode: (text) => encoder.encode(text), decode: (bytes) => decoder.decode(bytes) };
const latin1: Encoding = { encode: toLatin1, decode: fromCodes };
export const utf16le: Encoding = {
  encode: (text) => new Uint8Array(toCodes(text, new Uint16Array(text.length)).buffer),
  decode: (bytes) => fromCodes(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
};

export const ENCODINGS = new Map<string, Encoding>([
  ["utf8", utf8],
  ["utf-8", utf8],
  ["latin1", latin1],
  ["binary", latin1],
  [
    "ascii",
    {
      encode: toLatin1,
      decode: (bytes) => fromCodes(bytes).replace(/[\x80-\xff]/g, (c) => String.fromCharCode(c.charCodeAt(0) & 127)),
    },
  ],
  ["hex", { encode: fromHex, decode: (bytes) => bytes.toHex() }],
  ["base64", { encode: fromBase64, decode: (bytes) => bytes.toBase64() }],
  [
    "base64url",
    { encode: fromBase64, decode: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }) },
  ],
  ...["utf16le", "utf-16le", "ucs2", "ucs-2"].map((name): [string, Encoding] => [name, utf16le]),
]);

export function encodingNamed(name: unknown): Encoding {
  const found = name ? (ENCODINGS.get(name as string) ?? ENCODINGS.get(String(name).toLowerCase())) : utf8;
  if (!found) throw coded("ERR_UNKNOWN_ENCODING", `Unknown encoding: ${name}`, TypeError);
  return found;
}
