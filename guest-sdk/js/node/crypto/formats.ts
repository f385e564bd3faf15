// Asymmetric keys in DER. In memory, a key is its JWK.

import { unsupported } from "../../runtime/errors.js";
import { Buffer } from "../buffer.js";
import { CURVES, member, pointOf, publicPart, withPoint } from "./curves.js";
import * as der from "./der.js";

export type Jwk = Record<string, string | undefined>;
export type Container = "spki" | "pkcs8" | "pkcs1" | "sec1";

const [RSA, EC] = ["1.2.840.113549.1.1.1", "1.2.840.10045.2.1"];
const RSA_NUMBERS = ["n", "e", "d", "p", "q", "dp", "dq", "qi"];
const NO_UNUSED_BITS = Buffer.of(0);

const text = (bytes: Buffer): string => bytes.toString("base64url");
const sequence = (...parts: Uint8Array[]): Buffer => der.encode(der.SEQUENCE, ...parts);

export const rsaKey = (numbers: bigint[]): Jwk => ({
  kty: "RSA",
  ...Object.fromEntries(
    numbers.slice(0, RSA_NUMBERS.length).map((number, at) => [RSA_NUMBERS[at], text(der.toBytes(number))]),
  ),
});

function curveNamed(oid: der.Element): string {
  const found = Object.keys(CURVES).find((name) => CURVES[name]!.oid === der.oidOf(oid));
  if (found) return found;
  throw unsupported(`a key of the kind ${der.oidOf(oid)}`, `use RSA, ${Object.keys(CURVES).join(", ")}`);
}

/** Any of the containers, or a certificate. Their shapes tell them apart. */
export function decode(bytes: Buffer, curve?: string): Jwk {
  const fields = der.children(der.parse(bytes));
  const [first, second, third] = fields;
  if (!first || !second) throw der.undecodable();

  if (first.tag === der.INTEGER && second.tag === der.INTEGER) {
    return rsaKey(fields.slice(fields.length > 2 ? 1 : 0).map(({ content }) => der.toBigInt(content)));
  }
  if (first.tag === der.INTEGER && second.tag === der.OCTET_STRING) {
    const [named, point] = [0xa0, 0xa1].map(
      (tag) => fields.filter((field) => field.tag === tag).flatMap(der.children)[0],
    );
    const crv = named ? curveNamed(named) : curve;
    if (!crv) throw der.undecodable();
    const d = der.toBytes(der.toBigInt(second.content), CURVES[crv]!.size);
    return { ...(point ? withPoint(crv, point.content.subarray(1)) : publicPart(crv, d)), d: text(d) };
  }
  if (first.tag === der.SEQUENCE && second.tag === der.SEQUENCE) {
    return decode(der.children(first).filter(({ tag }) => tag !== 0xa0)[5]?.whole ?? Buffer.alloc(0));
  }
  if (first.tag === der.SEQUENCE && second.tag === der.OCTET_STRING) throw encrypted();

  const isPrivate = first.tag === der.INTEGER;
  const [kind, parameter] = der.children(isPrivate ? second : first);
  const key = isPrivate ? third?.content : second.content.subarray(1);
  if (!kind || !key) throw der.undecodable();
  if (der.oidOf(kind) === RSA) return decode(key);
  const crv = curveNamed(der.oidOf(kind) === EC ? (parameter ?? kind) : kind);
  if (!isPrivate) return withPoint(crv, key);
  if (CURVES[crv]!.kty === "EC") return decode(key, crv);
  const d = der.parse(key).content;
  return { ...publicPart(crv, d), d: text(d) };
}

export const encrypted = (): Error =>
  unsupported("a key with a passphrase", "decrypt it with `openssl pkey`, and keep it in a secret");

export function encode(key: Jwk, container: Container): Buffer {
  const curve = CURVES[key.crv!];
  const point = (): Buffer => der.encode(der.BIT_STRING, NO_UNUSED_BITS, pointOf(key));
  const sec1 = (...named: Buffer[]): Buffer =>
    sequence(
      der.encodeInteger(1n),
      der.encode(der.OCTET_STRING, member(key, "d")),
      ...named,
      der.encode(0xa1, point()),
    );
  const pkcs1 = (): Buffer => {
    const numbers = RSA_NUMBERS.filter((name) => key[name]).map((name) => der.toBigInt(member(key, name)));
    return sequence(...(key.d ? [0n, ...numbers] : numbers).map(der.encodeInteger));
  };
  if (container === "pkcs1") return pkcs1();
  if (container === "sec1") return sec1(der.encode(0xa0, der.encodeOid(curve!.oid)));

  const kind = curve
    ? [...(key.kty === "EC" ? [EC] : []), curve.oid].map(der.encodeOid)
    : [der.encodeOid(RSA), der.encode(der.NULL)];
  if (container === "spki")
    return sequence(sequence(...kind), curve ? point() : der.encode(der.BIT_STRING, NO_UNUSED_BITS, pkcs1()));
  const inner = !curve ? pkcs1() : key.kty === "EC" ? sec1() : der.encode(der.OCTET_STRING, member(key, "d"));
  return sequence(der.encodeInteger(0n), sequence(...kind), der.encode(der.OCTET_STRING, inner));
}
