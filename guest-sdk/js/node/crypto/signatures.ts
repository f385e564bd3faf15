// Signing and public-key encryption, with Node's options.

import { coded, unsupported } from "../../runtime/errors.js";
import { bytesOf } from "../buffer.js";
import * as curves from "./curves.js";
import type { Jwk } from "./formats.js";
import { digest } from "./hashes.js";
import { asymmetricOf } from "./keys.js";
import * as rsa from "./rsa.js";

export const constants = {
  RSA_PKCS1_PADDING: 1,
  RSA_NO_PADDING: 3,
  RSA_PKCS1_OAEP_PADDING: 4,
  RSA_PKCS1_PSS_PADDING: 6,
  RSA_PSS_SALTLEN_DIGEST: rsa.SALT_OF_DIGEST,
  RSA_PSS_SALTLEN_MAX_SIGN: rsa.ANY_SALT,
  RSA_PSS_SALTLEN_AUTO: rsa.ANY_SALT,
};

/** A key, or an object with `key` and the options. */
type Given = any;

const saltOf = ({ padding, saltLength = rsa.ANY_SALT }: Given): number | undefined =>
  padding === constants.RSA_PKCS1_PSS_PADDING ? saltLength : undefined;
const formatOf = ({ dsaEncoding }: Given): "der" | "compact" => (dsaEncoding === "ieee-p1363" ? "compact" : "der");

function ofKind(key: Jwk, isFit: boolean): Jwk {
  if (isFit) return key;
  throw coded(
    "ERR_CRYPTO_UNSUPPORTED_OPERATION",
    `Unsupported crypto operation for a key of the kind ${key.crv ?? key.kty}`,
  );
}

export function signDigest(
  hash: string,
  hashed: Uint8Array,
  given: Given,
  key = asymmetricOf(given, "private"),
): Buffer {
  return key.kty === "RSA"
    ? rsa.sign(key, hash, hashed, saltOf(given))
    : curves.sign(ofKind(key, key.kty === "EC"), hashed, formatOf(given));
}

export function verifyDigest(
  hash: string,
  hashed: Uint8Array,
  given: Given,
  signature: Uint8Array,
  key = asymmetricOf(given, "public"),
): boolean {
  if (key.kty === "RSA") return rsa.verify(key, hash, hashed, signature, saltOf(given));
  return curves.verify(ofKind(key, key.kty === "EC"), hashed, signature, formatOf(given));
}

export function sign(hash: string | null | undefined, data: unknown, given: Given): Buffer {
  const key = asymmetricOf(given, "private");
  if (key.crv === "Ed25519") return curves.sign(ofKind(key, !hash), bytesOf(data), "compact");
  return signDigest(hash ?? "sha256", digest(hash ?? "sha256", bytesOf(data)), given, key);
}

export function verify(hash: string | null | undefined, data: unknown, given: Given, signature: unknown): boolean {
  const key = asymmetricOf(given, "public");
  if (key.crv === "Ed25519") return curves.verify(ofKind(key, !hash), bytesOf(data), bytesOf(signature), "compact");
  return verifyDigest(hash ?? "sha256", digest(hash ?? "sha256", bytesOf(data)), given, bytesOf(signature), key);
}

function oaepOf({
  padding = constants.RSA_PKCS1_OAEP_PADDING,
  oaepHash = "sha1",
  oaepLabel = "",
}: Given): [string, Uint8Array] {
  if (padding !== constants.RSA_PKCS1_OAEP_PADDING)
    throw unsupported(`RSA with the padding ${padding}`, "use RSA_PKCS1_OAEP_PADDING");
  return [oaepHash, bytesOf(oaepLabel)];
}

export function publicEncrypt(given: Given, data: unknown): Buffer {
  const key = asymmetricOf(given, "public");
  ofKind(key, key.kty === "RSA");
  return given.padding === constants.RSA_PKCS1_PADDING
    ? rsa.encryptPkcs1(key, bytesOf(data))
    : rsa.encryptOaep(key, bytesOf(data), ...oaepOf(given));
}

export function privateDecrypt(given: Given, data: unknown): Buffer {
  const key = asymmetricOf(given, "private");
  return rsa.decryptOaep(ofKind(key, key.kty === "RSA"), bytesOf(data), ...oaepOf(given));
}
