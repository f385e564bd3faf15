// `node:buffer`. The npm package `buffer` supplies the methods for numbers. Its others loop over bytes, which is too
// slow in an interpreter, and it lacks base64url.

import portable from "buffer/index.js";

import { checkRange, coded, lacking, wrongType } from "../runtime/errors.js";
import { ENCODINGS, encodingNamed, utf16le, utf8 } from "./encodings.js";

const MAX_LENGTH = 2 ** 31 - 1;
const MAX_STRING_LENGTH = 2 ** 29 - 24;
const { subarray, fill, indexOf, lastIndexOf } = Uint8Array.prototype;

class Bytes extends Uint8Array {
  constructor(source?: any, offset?: number, length?: number) {
    super(source, offset, length);
  }
}

/** Shares the memory of the bytes. */
const view = (bytes: ArrayBufferView): Bytes => new Bytes(bytes.buffer, bytes.byteOffset, bytes.byteLength);
const clamp = (value: number, most: number): number => (value > most ? most : value > 0 ? Math.trunc(value) : 0);

function checked(value: unknown, name: string): Uint8Array {
  if (value instanceof Uint8Array) return value;
  throw wrongType(name, "an instance of Buffer or Uint8Array");
}

function alloc(size: number, value?: unknown, encoding?: string): Bytes {
  checkRange("size", size, 0, MAX_LENGTH);
  return value ? methods.fill.call(new Bytes(size), value, 0, size, encoding) : new Bytes(size);
}

function from(value: any, encodingOrOffset?: any, length?: number): Bytes {
  if (typeof value === "string")
    return view(encodingNamed(typeof encodingOrOffset === "string" && encodingOrOffset).encode(value));
  if (value instanceof ArrayBuffer) return new Bytes(value, encodingOrOffset, length);
  if (typeof value === "object" && value !== null) {
    const primitive = value.valueOf?.() ?? value;
    if (primitive !== value && ["string", "object"].includes(typeof primitive))
      return from(primitive, encodingOrOffset, length);
    if (value.length !== undefined || ArrayBuffer.isView(value))
      return new Bytes(typeof (value as any).length === "number" ? value : 0);
    if (value.type === "Buffer" && Array.isArray(value.data)) return new Bytes(value.data);
    const text = value[Symbol.toPrimitive]?.("string");
    if (typeof text === "string") return from(text, encodingOrOffset);
  }
  throw wrongType("value", "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object");
}

function compare(a: Uint8Array, b: Uint8Array): number {
  const common = Math.min(checked(a, "buf1").length, checked(b, "buf2").length);
  for (let at = 0; at < common; at++) if (a[at] !== b[at]) return a[at]! < b[at]! ? -1 : 1;
  return Math.sign(a.length - b.length);
}

function search(bytes: Uint8Array, value: unknown, offset: unknown, encoding: unknown, step: 1 | -1): number {
  if (typeof offset === "string") [offset, encoding] = [undefined, offset];
  let at = Math.trunc(Number(offset));
  at = Number.isNaN(at) ? (step > 0 ? 0 : bytes.length) : at < 0 ? at + bytes.length : at;
  if (at < 0 && step < 0) return -1;
  at = clamp(at, bytes.length);
  const find = step > 0 ? indexOf : lastIndexOf;
  if (typeof value === "number") return find.call(bytes, value & 255, at);
  const wanted = typeof value === "string" ? encodingNamed(encoding).encode(value) : checked(value, "value");
  if (wanted.length === 0) return at;
  for (; at >= 0 && (at = find.call(bytes, wanted[0]!, at)) >= 0; at += step) {
    let same = 1;
    while (same < wanted.length && bytes[at + same] === wanted[same]) same++;
    if (same === wanted.length) return at;
  }
  return -1;
}

const methods = {
  toString(this: Bytes, encoding?: string, start = 0, end: number = this.length): string {
    start = clamp(start, this.length);
    const length = clamp(end, this.length) - start;
    return length > 0
      ? encodingNamed(encoding).decode(new Uint8Array(this.buffer, this.byteOffset + start, length))
      : "";
  },

  write(this: Bytes, text: string, offset: any = 0, length?: any, name?: string): number {
    if (typeof text !== "string") throw wrongType("string", "of type string");
    if (typeof offset === "string") [offset, name] = [0, offset];
    else if (typeof length === "string") [length, name] = [undefined, length];
    checkRange("offset", offset, 0, this.length);
    const encoding = encodingNamed(name);
    const bytes = encoding.encode(text);
    let count = Math.min(bytes.length, this.length - offset, length ?? Infinity);
    // Only whole characters are written.
    if (encoding === utf16le) count &= ~1;
    while (encoding === utf8 && (bytes[count]! & 0xc0) === 0x80) count--;
    this.set(count < bytes.length ? bytes.subarray(0, count) : bytes, offset);
    return count;
  },

  fill(this: Bytes, value: unknown, start: any = 0, end: any = this.length, encoding?: string): Bytes {
    if (typeof start === "string") [start, encoding] = [0, start];
    else if (typeof end === "string") [end, encoding] = [this.length, end];
    checkRange("offset", start, 0, MAX_LENGTH);
    checkRange("end", end, 0, this.length);
    if (value === "" || (typeof value !== "string" && !ArrayBuffer.isView(value)))
      return fill.call(this, Number(value), start, end) as Bytes;
    const pattern = typeof value === "string" ? encodingNamed(encoding).encode(value) : view(value);
    if (pattern.length === 0) throw coded("ERR_INVALID_ARG_VALUE", "The argument 'value' is invalid", TypeError);
    if (start < end) this.set(pattern.subarray(0, end - start), start);
    for (let done = pattern.length; start + done < end; done *= 2) {
      this.copyWithin(start + done, start, start + Math.min(done, end - start - done));
    }
    return this;
  },

  copy(this: Bytes, target: Uint8Array, to = 0, start = 0, end: number = this.length): number {
    checkRange("targetStart", +to, 0, Infinity);
    checkRange("sourceStart", +start, 0, this.length);
    const count = Math.min(clamp(end, this.length) - start, checked(target, "target").length - to);
    if (!(count > 0)) return 0;
    target.set(new Uint8Array(this.buffer, this.byteOffset + start, count), to);
    return count;
  },

  compare(
    this: Bytes,
    target: Uint8Array,
    targetStart?: number,
    targetEnd?: number,
    start?: number,
    end?: number,
  ): number {
    return compare(this.subarray(start, end), checked(target, "target").subarray(targetStart, targetEnd));
  },

  equals(this: Bytes, other: Uint8Array): boolean {
    return checked(other, "otherBuffer").length === this.length && compare(this, other) === 0;
  },

  indexOf(this: Bytes, value: unknown, offset?: unknown, encoding?: unknown): number {
    return search(this, value, offset, encoding, 1);
  },

  lastIndexOf(this: Bytes, value: unknown, offset?: unknown, encoding?: unknown): number {
    return search(this, value, offset, encoding, -1);
  },

  includes(this: Bytes, value: unknown, offset?: unknown, encoding?: unknown): boolean {
    return search(this, value, offset, encoding, 1) >= 0;
  },

  toJSON(this: Bytes): object {
    return { type: "Buffer", data: Array.from(this) };
  },

  [Symbol.for("nodejs.util.inspect.custom")](this: Bytes): string {
    const rest = this.length > 50 ? ` ... ${this.length - 50} more byte${this.length > 51 ? "s" : ""}` : "";
    return `<Buffer ${this.subarray(0, 50)
      .toHex()
      .replace(/..(?!$)/g, "$& ")}${rest}>`;
  },
};

const statics = {
  poolSize: 8192,
  from,
  alloc,
  compare,
  of: (...values: number[]): Bytes => new Bytes(values),
  allocUnsafe: (size: number): Bytes => alloc(size),
  allocUnsafeSlow: (size: number): Bytes => alloc(size),
  isBuffer: (value: unknown): boolean => value instanceof Bytes,
  isEncoding: (name: unknown): boolean => typeof name === "string" && ENCODINGS.has(name.toLowerCase()),
  copyBytesFrom: (source: Uint8Array, offset = 0, length = Infinity): Bytes =>
    new Bytes(view(source.subarray(offset, offset + length))),

  byteLength(value: string | ArrayBuffer | ArrayBufferView, encoding?: string): number {
    if (typeof value === "string")
      return (statics.isEncoding(encoding) ? encodingNamed(encoding) : utf8).encode(value).length;
    if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return value.byteLength;
    throw wrongType("string", "of type string or an instance of Buffer or ArrayBuffer");
  },

  concat(list: Uint8Array[], length?: number): Bytes {
    if (!Array.isArray(list)) throw wrongType("list", "an instance of Array");
    const total = list.reduce((sum, bytes) => sum + checked(bytes, "list").length, 0);
    const whole = alloc(length ?? total);
    for (let index = 0, at = 0; index < list.length && at < whole.length; at += list[index++]!.length) {
      const bytes = list[index]!;
      whole.set(at + bytes.length > whole.length ? bytes.subarray(0, whole.length - at) : bytes, at);
    }
    return whole;
  },
};

/** Old packages call it without `new`, and copy its enumerable members, so it is no class. */
export const Buffer = function Buffer(value: unknown, encodingOrOffset?: unknown, length?: number): Bytes {
  return typeof value === "number" ? alloc(value) : from(value, encodingOrOffset, length);
} as unknown as BufferConstructor;

Object.setPrototypeOf(Buffer, Uint8Array);
Object.defineProperty(Object.assign(Buffer, statics, { prototype: Bytes.prototype }), Symbol.species, { value: Bytes });
Object.assign(
  Bytes.prototype,
  Object.fromEntries(Object.entries(portable.Buffer.prototype).filter(([name]) => /^(read|write|swap)./.test(name))),
  methods,
  // The methods for numbers check `_isBuffer`.
  { _isBuffer: true, constructor: Buffer, slice: subarray, toLocaleString: methods.toString },
);
// Node does not document these, but drivers use them.
for (const name of ["utf8", "latin1", "ascii", "hex", "base64", "base64url", "ucs2"]) {
  Object.assign(Bytes.prototype, {
    [`${name}Slice`](this: Bytes, start?: number, end?: number): string {
      return methods.toString.call(this, name, start, end);
    },
    [`${name}Write`](this: Bytes, text: string, offset?: number, length?: number): number {
      return methods.write.call(this, text, offset, length, name);
    },
  });
}

/** A `Buffer` over the same memory, or of the text's bytes. */
export function bytesOf(data: unknown, encoding?: string, name = "data"): Buffer {
  if (ArrayBuffer.isView(data)) return view(data) as Buffer;
  if (typeof data === "string" || data instanceof ArrayBuffer)
    return from(data, typeof data === "string" && encoding !== "buffer" ? encoding : undefined) as Buffer;
  throw wrongType(name, "of type string or an instance of Buffer, TypedArray, or DataView");
}

export default {
  Buffer,
  SlowBuffer: statics.allocUnsafe,
  Blob,
  File,
  atob,
  btoa,
  INSPECT_MAX_BYTES: 50,
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: MAX_STRING_LENGTH,
  constants: { MAX_LENGTH, MAX_STRING_LENGTH },
  isAscii: (data: unknown): boolean => bytesOf(data).every((byte) => byte < 128),
  isUtf8: (data: unknown): boolean => bytesOf(data).equals(utf8.encode(bytesOf(data).toString())),
  ...lacking("buffer", "transcode resolveObjectURL", "use `Buffer.from` and `toString`"),
};
