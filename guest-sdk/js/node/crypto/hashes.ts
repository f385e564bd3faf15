// Hashes, and what is built on them. The host computes the common ones, and `@noble/hashes` the others.

import * as host from "wasmcron:handler/algorithms@0.1.0";

import { checkRange, coded } from "../../runtime/errors.js";
import { call } from "../../src/calls.js";
import { Buffer, bytesOf } from "../buffer.js";
import { inPieces, PIECE_BYTES } from "../pieces.js";

export interface Hasher {
  update(data: Uint8Array): unknown;
  digest(): Uint8Array;
  clone(): Hasher;
}

const sha3 = (name: string) => (): Hasher => require("@noble/hashes/sha3.js")[name].create();

/** The size of each one's block, and how to start those that the host lacks. */
const HASHES: Record<string, [block: number, create?: () => Hasher]> = {
  md5: [64],
  sha1: [64],
  sha224: [64],
  sha256: [64],
  sha384: [128],
  sha512: [128],
  "sha512-256": [128],
  "sha3-224": [144, sha3("sha3_224")],
  "sha3-256": [136, sha3("sha3_256")],
  "sha3-384": [104, sha3("sha3_384")],
  "sha3-512": [72, sha3("sha3_512")],
  ripemd160: [64, () => require("@noble/hashes/legacy.js").ripemd160.create()],
};

export const getHashes = (): string[] => Object.keys(HASHES);

/** Of any spelling that Node takes, such as `RSA-SHA256` or `SHA-256`. */
export function hashName(given: string): string {
  const name = String(given)
    .toLowerCase()
    .replace(/^rsa-|withrsaencryption$|^ecdsa-with-/, "")
    .replace(/^sha2?-/, "sha")
    .replace("/", "-");
  if (Object.hasOwn(HASHES, name)) return name;
  throw coded("ERR_CRYPTO_INVALID_DIGEST", `Invalid digest: ${given}; the sandbox has ${getHashes().join(", ")}`);
}

/** Gathers small updates, so that most hashes are one call, and one that is abandoned holds nothing of the host's. */
class HostHasher implements Hasher {
  #pieces: Uint8Array[] = [];
  #length = 0;
  #open?: host.Hash;

  constructor(readonly name: string) {}

  update(data: Uint8Array): void {
    this.#pieces.push(new Uint8Array(data));
    if ((this.#length += data.length) > PIECE_BYTES) this.#handOver();
  }

  digest(): Uint8Array {
    if (!this.#open)
      return host.digest(this.name, this.#pieces.length === 1 ? this.#pieces[0]! : Buffer.concat(this.#pieces));
    this.#handOver();
    const digest = this.#open.finish();
    this.#open[Symbol.dispose]();
    return digest;
  }

  clone(): Hasher {
    const copy = new HostHasher(this.name);
    [copy.#pieces, copy.#length, copy.#open] = [[...this.#pieces], this.#length, this.#open?.copy()];
    return copy;
  }

  #handOver(): void {
    this.#open ??= host.Hash.start(this.name);
    for (const piece of inPieces(Buffer.concat(this.#pieces))) this.#open.update(piece);
    [this.#pieces, this.#length] = [[], 0];
  }
}

export function hasher(algorithm: string): Hasher {
  const name = hashName(algorithm);
  return HASHES[name]![1]?.() ?? new HostHasher(name);
}

export function digest(algorithm: string, ...parts: Uint8Array[]): Buffer {
  const hash = hasher(algorithm);
  for (const part of parts) hash.update(part);
  return bytesOf(hash.digest());
}

/** RFC 2104. */
export function keyedHasher(algorithm: string, key: Uint8Array): Omit<Hasher, "clone"> {
  const [block] = HASHES[hashName(algorithm)]!;
  const padded = new Uint32Array(Buffer.concat([key.length > block ? digest(algorithm, key) : key], block).buffer);
  const pad = (word: number): Uint8Array => new Uint8Array(padded.map((each) => each ^ word).buffer);
  const inner = hasher(algorithm);
  inner.update(pad(0x36363636));
  return { update: (data) => inner.update(data), digest: () => digest(algorithm, pad(0x5c5c5c5c), inner.digest()) };
}

export function hmac(algorithm: string, key: Uint8Array, ...parts: Uint8Array[]): Buffer {
  const mac = keyedHasher(algorithm, key);
  for (const part of parts) mac.update(part);
  return bytesOf(mac.digest());
}

export function pbkdf2(
  password: unknown,
  salt: unknown,
  iterations: number,
  length: number,
  algorithm: string,
): Buffer {
  checkRange("iterations", iterations, 1, 2 ** 31 - 1);
  checkRange("keylen", length, 0, 2 ** 31 - 1);
  return bytesOf(call(() => host.pbkdf2(hashName(algorithm), bytesOf(password), bytesOf(salt), iterations, length)));
}

/** RFC 5869. */
export function hkdf(algorithm: string, key: Uint8Array, salt: Uint8Array, info: Uint8Array, length: number): Buffer {
  const [secret, blocks] = [hmac(algorithm, salt, key), [] as Buffer[]];
  checkRange("length", length, 0, 255 * secret.length);
  while (blocks.length * secret.length < length) {
    blocks.push(hmac(algorithm, secret, ...blocks.slice(-1), info, Buffer.of(blocks.length + 1)));
  }
  return Buffer.concat(blocks, length);
}

export function scrypt(password: unknown, salt: unknown, dkLen: number, options: Record<string, number> = {}): Buffer {
  const {
    cost = 16384,
    blockSize = 8,
    parallelization = 1,
    N = cost,
    r = blockSize,
    p = parallelization,
    maxmem = 32 << 20,
  } = options;
  return bytesOf(
    require("@noble/hashes/scrypt.js").scrypt(bytesOf(password), bytesOf(salt), { N, r, p, dkLen, maxmem }),
  );
}

export function timingSafeEqual(first: unknown, second: unknown): boolean {
  const [a, b] = [bytesOf(first), bytesOf(second)];
  if (a.length !== b.length)
    throw coded("ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length", RangeError);
  return a.reduce((differences, byte, at) => differences | (byte ^ b[at]!), 0) === 0;
}
