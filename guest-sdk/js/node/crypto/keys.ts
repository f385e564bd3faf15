// `KeyObject`, and the ways to make one.

import { checkRange, coded, wrongType } from "../../runtime/errors.js";
import { Buffer, bytesOf } from "../buffer.js";
import * as curves from "./curves.js";
import { toBigInt, undecodable } from "./der.js";
import { type Container, decode, encode, encrypted, type Jwk } from "./formats.js";
import * as rsa from "./rsa.js";

type Kind = "secret" | "public" | "private";
export type Encoding = { format?: string; type?: Container; cipher?: string };

const MEMBERS: Record<string, [open: string[], secret: string[]]> = {
  RSA: [
    ["n", "e"],
    ["d", "p", "q", "dp", "dq", "qi"],
  ],
  EC: [["x", "y", "crv"], ["d"]],
  OKP: [["crv", "x"], ["d"]],
  oct: [[], ["k"]],
};
const LABELS = { spki: "PUBLIC KEY", pkcs8: "PRIVATE KEY", sec1: "EC PRIVATE KEY" };

/** The material of each `KeyObject` and `CryptoKey`, where logging a key cannot show it. */
export const materials = new WeakMap<object, Jwk>();

export const kindOf = (key: Jwk): Kind => (key.k !== undefined ? "secret" : key.d ? "private" : "public");

/** Only the members that make up the key, or its public part. */
export function essence(key: Jwk, withSecret: boolean): Jwk {
  const [open, secret] = Object.hasOwn(MEMBERS, key.kty!) ? MEMBERS[key.kty!]! : [["kty"], []];
  const names = withSecret ? [...open, ...secret] : open;
  const isKnown = key.kty === "RSA" || key.kty === "oct" || curves.CURVES[curves.curveName(key.crv!)]!.kty === key.kty;
  if (!isKnown || names.some((name) => typeof key[name] !== "string"))
    throw coded("ERR_CRYPTO_INVALID_JWK", "Invalid JWK data", TypeError);
  return Object.fromEntries(["kty", ...names].map((name) => [name, key[name]]));
}

export class KeyObject {
  readonly type: Kind;

  constructor(key: Jwk) {
    materials.set(this, key);
    this.type = kindOf(key);
  }

  static from(key: object): KeyObject {
    if (!materials.has(key)) throw wrongType("key", "an instance of CryptoKey");
    return new KeyObject(materials.get(key)!);
  }

  get #key(): Jwk {
    return materials.get(this)!;
  }

  get [Symbol.toStringTag](): string {
    return "KeyObject";
  }

  get symmetricKeySize(): number | undefined {
    return this.type === "secret" ? secretOf(this).length : undefined;
  }

  get asymmetricKeyType(): string | undefined {
    return this.type === "secret"
      ? undefined
      : (this.#key.kty === "OKP" ? this.#key.crv : this.#key.kty)!.toLowerCase();
  }

  get asymmetricKeyDetails(): object | undefined {
    const key = this.#key;
    if (key.kty === "RSA") return { modulusLength: rsa.bitsOf(key), publicExponent: toBigInt(curves.member(key, "e")) };
    return key.kty === "EC" ? { namedCurve: curves.CURVES[key.crv!]!.name } : key.kty === "OKP" ? {} : undefined;
  }

  equals(other: KeyObject): boolean {
    return JSON.stringify(this.export({ format: "jwk" })) === JSON.stringify(other.export({ format: "jwk" }));
  }

  export({ format, type, cipher }: Encoding = {}): Jwk | Buffer | string {
    const key = this.#key;
    if (format === "jwk") return essence(key, this.type !== "public");
    if (this.type === "secret") return secretOf(this);
    if (cipher) throw encrypted();
    const fits = { spki: !key.d, pkcs8: key.d, pkcs1: key.kty === "RSA", sec1: key.kty === "EC" && key.d };
    if (!type || !fits[type])
      throw coded("ERR_INVALID_ARG_VALUE", `The property 'options.type' is invalid. Received ${type}`, TypeError);
    const bytes = encode(key, type);
    if (format === "der") return bytes;
    const label = type === "pkcs1" ? `RSA ${this.type.toUpperCase()} KEY` : LABELS[type];
    return `-----BEGIN ${label}-----\n${bytes.toString("base64").replace(/.{1,64}/g, "$&\n")}-----END ${label}-----\n`;
  }
}

export function secretOf(key: unknown, encoding?: string): Buffer {
  const material = materials.get(key as object);
  if (material && kindOf(material) !== "secret") throw wrongKind(material, "secret");
  return material ? curves.member(material, "k") : bytesOf(key, encoding, "key");
}

const wrongKind = (key: Jwk, expected: string): Error =>
  coded(
    "ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE",
    `Invalid key object type ${kindOf(key)}, expected ${expected}.`,
    TypeError,
  );

/** From PEM, a `KeyObject`, or an object with `key` and `format`. */
export function asymmetricOf(given: any, kind: "public" | "private"): Jwk {
  const { key, format = "pem", encoding } = given?.key === undefined ? { key: given } : (given as Record<string, any>);
  const held = materials.get(key);
  if (held && kindOf(held) !== "private" && kindOf(held) !== kind) throw wrongKind(held, kind);
  const found: Jwk =
    held ??
    (format === "jwk"
      ? key
      : decode(format === "der" ? bytesOf(key, encoding) : fromPem(bytesOf(key, encoding, "key"), kind)));
  if (found.kty === "oct" || (kind === "private" && !found.d)) throw undecodable();
  return essence(found, kind === "private");
}

function fromPem(pem: Buffer, kind: "public" | "private"): Buffer {
  const labels = kind === "private" ? "PRIVATE KEY" : "KEY|CERTIFICATE";
  const body = new RegExp(`-----BEGIN [A-Z ]*(?:${labels})-----([^]*?)-----END`).exec(pem.toString("latin1"))?.[1];
  if (body?.includes("ENCRYPTED")) throw encrypted();
  return Buffer.from(body ?? "", "base64");
}

export function generatePrivate(type: string, options: Record<string, any>): Jwk {
  if (type !== "rsa") return curves.generate(curves.curveName(type === "ec" ? options.namedCurve : type));
  checkRange("options.modulusLength", options.modulusLength, 512, 16384);
  const exponent = BigInt(options.publicExponent ?? 0x10001);
  if (exponent < 3n || exponent % 2n === 0n)
    throw coded("ERR_OSSL_RSA_BAD_E_VALUE", "the public exponent must be odd, and 3 or more");
  return rsa.generate(options.modulusLength, exponent);
}
