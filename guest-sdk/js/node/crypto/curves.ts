// Elliptic curves, from `@noble/curves`. Each is loaded when it is first used.

import { unsupported } from "../../runtime/errors.js";
import { Buffer, bytesOf } from "../buffer.js";
import type { Jwk } from "./formats.js";

interface Curve {
  kty: "EC" | "OKP";
  oid: string;
  /** Of a coordinate, in bytes. */
  size: number;
  /** OpenSSL's. */
  name: string;
  load(): any;
}

export const CURVES: Record<string, Curve> = {
  "P-256": {
    kty: "EC",
    oid: "1.2.840.10045.3.1.7",
    size: 32,
    name: "prime256v1",
    load: () => require("@noble/curves/nist.js").p256,
  },
  "P-384": {
    kty: "EC",
    oid: "1.3.132.0.34",
    size: 48,
    name: "secp384r1",
    load: () => require("@noble/curves/nist.js").p384,
  },
  "P-521": {
    kty: "EC",
    oid: "1.3.132.0.35",
    size: 66,
    name: "secp521r1",
    load: () => require("@noble/curves/nist.js").p521,
  },
  Ed25519: {
    kty: "OKP",
    oid: "1.3.101.112",
    size: 32,
    name: "ed25519",
    load: () => require("@noble/curves/ed25519.js").ed25519,
  },
  X25519: {
    kty: "OKP",
    oid: "1.3.101.110",
    size: 32,
    name: "x25519",
    load: () => require("@noble/curves/ed25519.js").x25519,
  },
};

/** The digest is made beforehand, and OpenSSL takes either of a signature's two forms. */
const AS_OPENSSL = { prehash: false, lowS: false };

export const member = (key: Jwk, name: string): Buffer => Buffer.from(key[name]!, "base64url");
const text = (bytes: Uint8Array): string => bytesOf(bytes).toString("base64url");
const curveOf = (key: Jwk): any => CURVES[key.crv!]!.load();

/** JOSE's name for a curve. */
export function curveName(given: string): string {
  const found = Object.keys(CURVES).find((name) => name === given || CURVES[name]!.name === given);
  if (found) return found;
  throw unsupported(`the curve or kind of key ${given}`, `use RSA, ${Object.keys(CURVES).join(", ")}`);
}

export function pointOf(key: Jwk): Buffer {
  return key.kty === "EC" ? Buffer.concat([Buffer.of(4), member(key, "x"), member(key, "y")]) : member(key, "x");
}

export function withPoint(crv: string, point: Uint8Array): Jwk {
  const { kty, size, load } = CURVES[crv]!;
  if (kty === "OKP") return { kty, crv, x: text(point) };
  const whole: Uint8Array =
    point[0] === 4 && point.length === 2 * size + 1 ? point : load().Point.fromBytes(point).toBytes(false);
  return { kty, crv, x: text(whole.subarray(1, size + 1)), y: text(whole.subarray(size + 1)) };
}

export const publicPart = (crv: string, secret: Uint8Array): Jwk =>
  withPoint(crv, CURVES[crv]!.load().getPublicKey(secret, false));

export function generate(crv: string): Jwk {
  const secret = CURVES[crv]!.load().utils.randomSecretKey();
  return { ...publicPart(crv, secret), d: text(secret) };
}

/** ECDSA signs a digest, and Ed25519 the message itself. */
export function sign(key: Jwk, data: Uint8Array, format: "der" | "compact"): Buffer {
  return bytesOf(curveOf(key).sign(data, member(key, "d"), key.kty === "EC" ? { ...AS_OPENSSL, format } : undefined));
}

export function verify(key: Jwk, data: Uint8Array, signature: Uint8Array, format: "der" | "compact"): boolean {
  if (format === "compact" && signature.length !== 2 * CURVES[key.crv!]!.size) return false;
  return curveOf(key).verify(
    signature,
    data,
    pointOf(key),
    key.kty === "EC" ? { ...AS_OPENSSL, format } : { zip215: false },
  );
}

export function agree(own: Jwk, other: Jwk): Buffer {
  if (own.crv !== other.crv) throw new Error("the two keys are not on the same curve");
  return bytesOf(curveOf(own).getSharedSecret(member(own, "d"), pointOf(other))).subarray(own.kty === "EC" ? 1 : 0);
}
