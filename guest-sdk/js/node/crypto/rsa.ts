// RSA as in RFC 8017, on the engine's native big integers.

import { coded } from "../../runtime/errors.js";
import { Buffer } from "../buffer.js";
import { member } from "./curves.js";
import * as der from "./der.js";
import { type Jwk, rsaKey } from "./formats.js";
import { digest, hashName, timingSafeEqual } from "./hashes.js";
import { randomBytes, randomInt } from "./random.js";

const NIST = "2.16.840.1.101.3.4.2";
const HASH_OIDS: Record<string, string> = {
  md5: "1.2.840.113549.2.5",
  sha1: "1.3.14.3.2.26",
  ripemd160: "1.3.36.3.2.1",
  ...Object.fromEntries(
    "sha256 sha384 sha512 sha224 sha512-224 sha512-256 sha3-224 sha3-256 sha3-384 sha3-512"
      .split(" ")
      .map((name, at) => [name, `${NIST}.${at + 1}`]),
  ),
};
/** Values of `saltLength`: that of the digest, and the longest when signing or any when verifying. */
export const [SALT_OF_DIGEST, ANY_SALT] = [-1, -2];

const number = (key: Jwk, name: string): bigint => der.toBigInt(member(key, name));
const xor = (bytes: Buffer, mask: Uint8Array): Buffer => bytes.map((byte, at) => byte ^ mask[at]!) as Buffer;
const tooLarge = (): Error =>
  coded("ERR_OSSL_RSA_DATA_TOO_LARGE_FOR_KEY_SIZE", "error:0200006E:rsa routines::data too large for key size");
export const bitsOf = (key: Jwk): number => number(key, "n").toString(2).length;
const sizeOf = (key: Jwk): number => Math.ceil(bitsOf(key) / 8);

function power(base: bigint, exponent: bigint, modulus: bigint): bigint {
  let result = 1n;
  for (const bit of exponent.toString(2)) {
    result = (result * result) % modulus;
    if (bit === "1") result = (result * base) % modulus;
  }
  return result;
}

function inverse(value: bigint, modulus: bigint): bigint {
  let [a, b, x, y] = [value % modulus, modulus, 1n, 0n];
  while (b !== 0n) [a, b, x, y] = [b, a % b, y, x - (a / b) * y];
  return ((x % modulus) + modulus) % modulus;
}

const applyPublic = (key: Jwk, data: Uint8Array): Buffer =>
  der.toBytes(power(der.toBigInt(data), number(key, "e"), number(key, "n")), sizeOf(key));

/** Big integers take time that depends on their values, so the input and the exponents are blinded. */
function applyPrivate(key: Jwk, data: Uint8Array): Buffer {
  const [n, e, p, q, dp, dq, qi] = ["n", "e", "p", "q", "dp", "dq", "qi"].map((name) => number(key, name)) as [
    bigint,
    bigint,
    bigint,
    bigint,
    bigint,
    bigint,
    bigint,
  ];
  const blind = der.toBigInt(randomBytes(sizeOf(key) - 1));
  const blinded = (der.toBigInt(data) * power(blind, e, n)) % n;
  const modulo = (prime: bigint, exponent: bigint): bigint =>
    power(blinded % prime, exponent + der.toBigInt(randomBytes(8)) * (prime - 1n), prime);
  const [first, second] = [modulo(p, dp), modulo(q, dq)];
  const result = second + q * (((((first - second) * qi) % p) + p) % p);
  return der.toBytes((result * inverse(blind, n)) % n, sizeOf(key));
}

function mask(hash: string, seed: Uint8Array, length: number): Buffer {
  const blocks = [digest(hash, seed, Buffer.alloc(4))];
  while (blocks.length * blocks[0]!.length < length)
    blocks.push(digest(hash, seed, der.toBytes(BigInt(blocks.length), 4)));
  return Buffer.concat(blocks, length);
}

function padded(key: Jwk, kind: 1 | 2, data: Uint8Array): Buffer {
  const length = sizeOf(key) - data.length - 3;
  if (length < 8) throw tooLarge();
  const filler = Buffer.alloc(length).map(() => (kind === 1 ? 0xff : randomInt(1, 256)));
  return Buffer.concat([Buffer.of(0, kind), filler, Buffer.of(0), data]);
}

function pkcs1Block(key: Jwk, hash: string, hashed: Uint8Array): Buffer {
  const kind = der.encode(der.SEQUENCE, der.encodeOid(HASH_OIDS[hashName(hash)]!), der.encode(der.NULL));
  return padded(key, 1, der.encode(der.SEQUENCE, kind, der.encode(der.OCTET_STRING, hashed)));
}

/** The size of a PSS block, and the mask that clears the bits of its first byte that the modulus has no room for. */
function pssShape(key: Jwk): [size: number, top: number] {
  const bits = bitsOf(key) - 1;
  return [Math.ceil(bits / 8), 0xff >> (-bits & 7)];
}

function pssBlock(key: Jwk, hash: string, hashed: Uint8Array, salt: Uint8Array): Buffer {
  const [[size, top], seed] = [pssShape(key), digest(hash, Buffer.alloc(8), hashed, salt)];
  const zeros = size - salt.length - seed.length - 2;
  if (zeros < 0) throw tooLarge();
  const masked = xor(Buffer.concat([Buffer.alloc(zeros), Buffer.of(1), salt]), mask(hash, seed, size));
  masked[0]! &= top;
  return Buffer.concat([Buffer.alloc(sizeOf(key) - size), masked, seed, Buffer.of(0xbc)]);
}

/** PSS if there is a `saltLength`, and PKCS #1 v1.5 if not. */
export function sign(key: Jwk, hash: string, hashed: Uint8Array, saltLength?: number): Buffer {
  if (saltLength === undefined) return applyPrivate(key, pkcs1Block(key, hash, hashed));
  const length =
    saltLength === SALT_OF_DIGEST
      ? hashed.length
      : saltLength === ANY_SALT
        ? pssShape(key)[0] - hashed.length - 2
        : saltLength;
  return applyPrivate(key, pssBlock(key, hash, hashed, randomBytes(length)));
}

/** Builds the block that the signature should hold, and compares, so that nothing in it is parsed leniently. */
export function verify(
  key: Jwk,
  hash: string,
  hashed: Uint8Array,
  signature: Uint8Array,
  saltLength?: number,
): boolean {
  if (signature.length !== sizeOf(key) || der.toBigInt(signature) >= number(key, "n")) return false;
  const block = applyPublic(key, signature);
  if (saltLength === undefined) return block.equals(pkcs1Block(key, hash, hashed));
  const [size, top] = pssShape(key);
  const plain = xor(
    block.subarray(-size, -hashed.length - 1),
    mask(hash, block.subarray(-hashed.length - 1, -1), size),
  );
  plain[0]! &= top;
  const salt = plain.subarray(Math.max(plain.indexOf(1), 0) + 1);
  const expected = saltLength === SALT_OF_DIGEST ? hashed.length : saltLength === ANY_SALT ? salt.length : saltLength;
  return salt.length === expected && block.equals(pssBlock(key, hash, hashed, salt));
}

export const encryptPkcs1 = (key: Jwk, data: Uint8Array): Buffer => applyPublic(key, padded(key, 2, data));

export function encryptOaep(key: Jwk, data: Uint8Array, hash: string, label: Uint8Array): Buffer {
  const hashed = digest(hash, label);
  const [seed, zeros] = [randomBytes(hashed.length), sizeOf(key) - data.length - 2 * hashed.length - 2];
  if (zeros < 0) throw tooLarge();
  const masked = xor(Buffer.concat([hashed, Buffer.alloc(zeros), Buffer.of(1), data]), mask(hash, seed, sizeOf(key)));
  return applyPublic(key, Buffer.concat([xor(seed, mask(hash, masked, seed.length)), masked]));
}

/** Every fault gives the same error, after the same work. */
export function decryptOaep(key: Jwk, data: Uint8Array, hash: string, label: Uint8Array): Buffer {
  const [block, hashed] = [applyPrivate(key, data), digest(hash, label)];
  const masked = block.subarray(1 + hashed.length);
  const seed = xor(block.subarray(1, 1 + hashed.length), mask(hash, masked, hashed.length));
  const plain = xor(masked, mask(hash, seed, masked.length));
  const start = plain.reduce((found, byte, at) => found || (at >= hashed.length && byte !== 0 ? at : 0), 0);
  const checks = [
    data.length === block.length,
    block[0] === 0,
    timingSafeEqual(plain.subarray(0, hashed.length), hashed),
    plain[start] === 1,
  ];
  if (checks.filter(Boolean).length === checks.length && start > 0) return plain.subarray(start + 1);
  throw coded("ERR_OSSL_RSA_OAEP_DECODING_ERROR", "error:02000079:rsa routines::oaep decoding error");
}

/** Miller-Rabin. Eight rounds are more than FIPS 186 asks for with random candidates of these sizes. */
function isPrime(candidate: bigint): boolean {
  for (let small = 3n; small < 1000n; small += 2n) if (candidate % small === 0n) return false;
  let [odd, halvings] = [candidate - 1n, 0];
  for (; odd % 2n === 0n; halvings++) odd /= 2n;
  return Array.from({ length: 8 }).every(() => {
    let value = power(der.toBigInt(randomBytes(16)) + 2n, odd, candidate);
    if (value === 1n) return true;
    for (let left = halvings; left > 1 && value !== candidate - 1n; left--) value = (value * value) % candidate;
    return value === candidate - 1n;
  });
}

export function generate(bits: number, e: bigint): Jwk {
  const prime = (length: number): bigint => {
    for (;;) {
      const candidate =
        BigInt.asUintN(length, der.toBigInt(randomBytes(Math.ceil(length / 8)))) | (3n << BigInt(length - 2)) | 1n;
      if ((inverse(e, candidate - 1n) * e) % (candidate - 1n) === 1n && isPrime(candidate)) return candidate;
    }
  };
  const [p, q] = [prime(bits - (bits >> 1)), prime(bits >> 1)];
  const d = inverse(e, (p - 1n) * (q - 1n));
  return rsaKey([p * q, e, d, p, q, d % (p - 1n), d % (q - 1n), inverse(q, p)]);
}
