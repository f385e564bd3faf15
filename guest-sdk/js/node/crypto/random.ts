import { checkRange } from "../../runtime/errors.js";
import { Buffer, bytesOf } from "../buffer.js";

/** What `getRandomValues` fills at most. */
const QUOTA = 65536;

export function randomFill<T extends ArrayBufferView | ArrayBuffer>(target: T, offset = 0, size?: number): T {
  const [bytes, width] = [bytesOf(target) as Buffer<ArrayBuffer>, (target as Uint8Array).BYTES_PER_ELEMENT ?? 1];
  checkRange("offset", offset * width, 0, bytes.length);
  const end = size === undefined ? bytes.length : (offset + size) * width;
  checkRange("size + offset", end, 0, bytes.length);
  for (let at = offset * width; at < end; at += QUOTA)
    crypto.getRandomValues(bytes.subarray(at, Math.min(at + QUOTA, end)));
  return target;
}

export const randomBytes = (size: number): Buffer => randomFill(Buffer.alloc(size));

export function randomInt(...bounds: number[]): number {
  const [min, max] = (bounds[1] === undefined ? [0, bounds[0]] : bounds) as [number, number];
  checkRange("max", max, min + 1, min + 2 ** 48 - 1);
  // A draw from the last, partial run of the range would favour small results.
  for (const fair = 2 ** 48 - (2 ** 48 % (max - min)); ;) {
    const draw = randomBytes(6).readUIntBE(0, 6);
    if (draw < fair) return min + (draw % (max - min));
  }
}
