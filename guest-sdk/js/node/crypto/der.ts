// The little of DER that keys, signatures and certificates need.

import { coded } from "../../runtime/errors.js";
import { Buffer } from "../buffer.js";

export const [INTEGER, BIT_STRING, OCTET_STRING, NULL, OID, SEQUENCE] = [2, 3, 4, 5, 6, 0x30];

export interface Element {
  tag: number;
  content: Buffer;
  /** With the tag and the length. */
  whole: Buffer;
}

export const undecodable = (): Error => coded("ERR_OSSL_UNSUPPORTED", "error:1E08010C:DECODER routines::unsupported");

export function parse(bytes: Buffer): Element {
  const [tag = 0, first = 0] = bytes;
  const start = first < 0x80 ? 2 : 2 + (first & 0x7f);
  if (start > 6 || start > bytes.length || first === 0x80) throw undecodable();
  const end = start + (first < 0x80 ? first : bytes.readUIntBE(2, start - 2));
  if (end > bytes.length) throw undecodable();
  return { tag, content: bytes.subarray(start, end), whole: bytes.subarray(0, end) };
}

export function children({ content }: Element): Element[] {
  const found: Element[] = [];
  for (let at = 0; at < content.length; at += found.at(-1)!.whole.length) found.push(parse(content.subarray(at)));
  return found;
}

export function oidOf({ content }: Element): string {
  const arcs = [0];
  for (const byte of content) arcs.push(arcs.pop()! * 128 + (byte & 0x7f), ...(byte < 0x80 ? [0] : []));
  return [Math.trunc(arcs[0]! / 40), arcs[0]! % 40, ...arcs.slice(1, -1)].join(".");
}

export function encode(tag: number, ...parts: Uint8Array[]): Buffer {
  const content = Buffer.concat(parts);
  const length = toBytes(BigInt(content.length));
  return Buffer.concat([Buffer.of(tag, ...(content.length < 0x80 ? [] : [0x80 | length.length]), ...length), content]);
}

export function encodeOid(oid: string): Buffer {
  const [first = 0, second = 0, ...rest] = oid.split(".").map(Number);
  const digits = (arc: number, more: number): number[] => [
    ...(arc > 127 ? digits(arc >> 7, 0x80) : []),
    (arc & 127) | more,
  ];
  return encode(OID, Buffer.from([first * 40 + second, ...rest].flatMap((arc) => digits(arc, 0))));
}

export function encodeInteger(value: bigint): Buffer {
  const bytes = toBytes(value);
  return encode(INTEGER, Buffer.alloc(bytes[0]! >> 7), bytes);
}

export const toBigInt = (bytes: Uint8Array): bigint => BigInt(`0x0${bytes.toHex()}`);

/** Big-endian, and at least so long. */
export function toBytes(value: bigint, length = 1): Buffer {
  const hex = value.toString(16);
  return Buffer.from(hex.padStart(Math.max(length * 2, hex.length + (hex.length % 2)), "0"), "hex");
}
