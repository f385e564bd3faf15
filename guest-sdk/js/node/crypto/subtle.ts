// WebCrypto's `crypto.subtle`, on the same parts as `node:crypto`.

import { Buffer, bytesOf } from "../buffer.js";
import { Cbc, Ctr, Gcm, type Mode } from "./aes.js";
import * as curves from "./curves.js";
import { toBigInt } from "./der.js";
import { decode, encode, type Jwk } from "./formats.js";
import { digest, hkdf, hmac, pbkdf2, timingSafeEqual } from "./hashes.js";
import { essence, generatePrivate, kindOf, materials } from "./keys.js";
import { randomBytes } from "./random.js";
import * as rsa from "./rsa.js";

type Algorithm = Record<string, any> & { name: string };
type Given = string | Algorithm;

const SIGNS = ["sign", "verify"];
const ENCRYPTS = ["encrypt", "decrypt", "wrapKey", "unwrapKey"];
const DERIVES = ["deriveKey", "deriveBits"];
const PUBLIC_USAGES = ["verify", "encrypt", "wrapKey"];
const HASHES: Record<string, string> = { "SHA-1": "1", "SHA-256": "256", "SHA-384": "384", "SHA-512": "512" };

/** Each one's kind of key, its usages, and the start of its name in a JWK. */
const ALGORITHMS: Record<string, [kty: string, usages: string[], alg?: string]> = {
  HMAC: ["oct", SIGNS, "HS"],
  "AES-GCM": ["oct", ENCRYPTS],
  "AES-CBC": ["oct", ENCRYPTS],
  "AES-CTR": ["oct", ENCRYPTS],
  PBKDF2: ["oct", DERIVES],
  HKDF: ["oct", DERIVES],
  "RSASSA-PKCS1-v1_5": ["RSA", SIGNS, "RS"],
  "RSA-PSS": ["RSA", SIGNS, "PS"],
  "RSA-OAEP": ["RSA", ENCRYPTS, "RSA-OAEP-"],
  ECDSA: ["EC", SIGNS],
  ECDH: ["EC", DERIVES],
  Ed25519: ["OKP", SIGNS],
  X25519: ["OKP", DERIVES],
};

const buffer = (bytes: Uint8Array): ArrayBuffer => new Uint8Array(bytes).buffer;
const secret = (bytes: Buffer): Jwk => ({ kty: "oct", k: bytes.toString("base64url") });
const blockBits = (hash: Algorithm): number => (Number(HASHES[hash.name]) > 256 ? 1024 : 512);

function normalize(given: Given, known: object = ALGORITHMS): Algorithm {
  const algorithm: Algorithm = typeof given === "string" ? { name: given } : given;
  const name = Object.keys(known).find((each) => each.toUpperCase() === String(algorithm?.name).toUpperCase());
  if (!name)
    throw new DOMException(
      `Unrecognized algorithm name; the sandbox has ${Object.keys(known).join(", ")}`,
      "NotSupportedError",
    );
  return { ...algorithm, name, ...(algorithm.hash && { hash: normalize(algorithm.hash, HASHES) }) };
}

/** Gives any failure the name that the standard has for it. */
function failingAs<T>(name: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof DOMException ? error : new DOMException((error as Error).message, name);
  }
}

export class CryptoKey {
  readonly type: string;
  readonly algorithm: Algorithm;

  constructor(
    key: Jwk,
    { name, hash, namedCurve }: Algorithm,
    readonly extractable: boolean,
    readonly usages: string[],
  ) {
    const [kty, possible] = ALGORITHMS[name]!;
    const length = kty === "oct" ? curves.member(key, "k").length * 8 : 0;
    const fits = key.kty === kty && key.crv === (kty === "OKP" ? name : kty === "EC" ? namedCurve : undefined);
    if (!fits || (name.startsWith("AES") && ![128, 192, 256].includes(length)))
      throw new DOMException(`The key does not fit ${name}`, "DataError");
    this.type = kindOf(key);
    const isPossible = (usage: string): boolean =>
      possible.includes(usage) &&
      (this.type === "secret" || PUBLIC_USAGES.includes(usage) === (this.type === "public"));
    if (!usages.every(isPossible) || (usages.length === 0 && this.type !== "public")) {
      throw new DOMException(`Unsupported key usage for a ${name} key`, "SyntaxError");
    }
    if (ALGORITHMS[name]![2] && !hash) throw new TypeError(`${name} needs a hash`);
    this.algorithm = {
      name,
      ...(kty === "RSA" && { modulusLength: rsa.bitsOf(key), publicExponent: new Uint8Array(curves.member(key, "e")) }),
      ...(ALGORITHMS[name]![2] && { hash: { name: hash.name } }),
      ...(kty === "EC" && { namedCurve }),
      ...(kty === "oct" && possible !== DERIVES && { length }),
    };
    materials.set(this, key);
  }

  get [Symbol.toStringTag](): string {
    return "CryptoKey";
  }
}

function use(given: Given, key: CryptoKey, usage: string): [Algorithm, Jwk] {
  const algorithm = normalize(given);
  if (!(key instanceof CryptoKey)) throw new TypeError("The key is not of type CryptoKey");
  if (key.algorithm.name !== algorithm.name || !key.usages.includes(usage)) {
    throw new DOMException("The requested operation is not valid for the provided key", "InvalidAccessError");
  }
  return [{ ...algorithm, hash: key.algorithm.hash ?? algorithm.hash }, materials.get(key)!];
}

function crypt(encrypts: boolean, [algorithm, key]: [Algorithm, Jwk], input: BufferSource): ArrayBuffer {
  const { name, iv, counter, length, additionalData = "", tagLength = 128, label = "", hash } = algorithm;
  return failingAs("OperationError", () => {
    let data = bytesOf(input);
    if (name === "RSA-OAEP")
      return buffer((encrypts ? rsa.encryptOaep : rsa.decryptOaep)(key, data, hash.name, bytesOf(label)));
    const [bytes, start] = [curves.member(key, "k"), bytesOf(name === "AES-CTR" ? counter : iv)];
    const run = (mode: Mode): Buffer[] => [mode.update(data), mode.final()];
    if (name === "AES-GCM" ? start.length === 0 : start.length !== 16)
      throw new Error("The IV or counter has the wrong length");
    if (name === "AES-CTR" && !(length >= 1 && length <= 128 && data.length <= 16 * 2 ** length))
      throw new Error("The counter is too short");
    if (name !== "AES-GCM")
      return buffer(
        Buffer.concat(run(name === "AES-CTR" ? new Ctr(bytes, start, length) : new Cbc(encrypts, bytes, start))),
      );

    const size = tagLength / 8;
    if (![4, 8, 12, 13, 14, 15, 16].includes(size) || (!encrypts && data.length < size))
      throw new Error("The tag has the wrong length");
    const gcm = new Gcm(encrypts, bytes, start, size);
    gcm.associate(bytesOf(additionalData));
    if (!encrypts) [data, gcm.tag] = [data.subarray(0, -size), data.subarray(-size)];
    return buffer(Buffer.concat([...run(gcm), ...(encrypts ? [gcm.tag!] : [])]));
  });
}

function derive(
  [{ name, hash, salt, info, iterations, public: other }, key]: [Algorithm, Jwk],
  bits?: number | null,
): ArrayBuffer {
  return failingAs("OperationError", () => {
    const shared = key.kty === "oct" ? undefined : curves.agree(key, materials.get(other)!);
    const length = typeof bits === "number" ? bits / 8 : (shared?.length ?? NaN);
    if (!Number.isInteger(length) || length > (shared?.length ?? Infinity))
      throw new Error(`Cannot derive ${bits} bits`);
    if (shared) return buffer(shared.subarray(0, length));
    const base = curves.member(key, "k");
    return buffer(
      name === "HKDF"
        ? hkdf(hash.name, base, bytesOf(salt), bytesOf(info), length)
        : pbkdf2(base, salt, iterations, length, hash.name),
    );
  });
}

function jwkName({ name, hash, length }: Algorithm): string | undefined {
  if (name.startsWith("AES")) return `A${length}${name.slice(4)}`;
  return hash && `${ALGORITHMS[name]![2]}${HASHES[hash.name]}`.replace(/-1$/, "");
}

export class SubtleCrypto {
  async digest(algorithm: Given, data: BufferSource): Promise<ArrayBuffer> {
    return buffer(digest(normalize(algorithm, HASHES).name, bytesOf(data)));
  }

  async generateKey(given: Given, extractable: boolean, usages: string[]): Promise<CryptoKey | object> {
    const algorithm = normalize(given);
    const [kty] = ALGORITHMS[algorithm.name]!;
    if (kty === "oct")
      return new CryptoKey(
        secret(randomBytes((algorithm.length ?? blockBits(algorithm.hash)) / 8)),
        algorithm,
        extractable,
        usages,
      );
    const publicExponent = algorithm.publicExponent && toBigInt(algorithm.publicExponent);
    const key = generatePrivate(kty === "OKP" ? algorithm.name : kty.toLowerCase(), { ...algorithm, publicExponent });
    return {
      publicKey: new CryptoKey(
        essence(key, false),
        algorithm,
        true,
        usages.filter((usage) => PUBLIC_USAGES.includes(usage)),
      ),
      privateKey: new CryptoKey(
        key,
        algorithm,
        extractable,
        usages.filter((usage) => !PUBLIC_USAGES.includes(usage)),
      ),
    };
  }

  async importKey(format: string, data: any, given: Given, extractable: boolean, usages: string[]): Promise<CryptoKey> {
    const algorithm = normalize(given);
    const key = failingAs("DataError", () => {
      if (
        format === "jwk" &&
        ((extractable && data.ext === false) || !usages.every((usage) => data.key_ops?.includes(usage) ?? true))
      ) {
        throw new Error("The JWK does not allow this use");
      }
      if (format === "jwk") return essence(data, Boolean(data.d) || data.kty === "oct");
      if (format !== "raw") return essence(decode(bytesOf(data)), format === "pkcs8");
      if (ALGORITHMS[algorithm.name]![0] === "oct") return secret(bytesOf(data));
      return curves.withPoint(curves.curveName(algorithm.namedCurve ?? algorithm.name), bytesOf(data));
    });
    return new CryptoKey(key, algorithm, extractable, [...usages]);
  }

  async exportKey(format: string, given: CryptoKey): Promise<ArrayBuffer | object> {
    if (!given.extractable) throw new DOMException("key is not extractable", "InvalidAccessError");
    const [key, alg] = [materials.get(given)!, jwkName(given.algorithm)];
    if (format === "jwk") return { key_ops: [...given.usages], ext: true, ...(alg && { alg }), ...key };
    if (format === "raw" && given.type === "secret") return buffer(curves.member(key, "k"));
    if (format === "raw" && given.type === "public" && key.crv) return buffer(curves.pointOf(key));
    if (format === (given.type === "public" ? "spki" : given.type === "private" && "pkcs8"))
      return buffer(encode(key, format));
    throw new DOMException(`Unable to export a ${given.type} key as ${format}`, "InvalidAccessError");
  }

  async sign(given: Given, signer: CryptoKey, data: BufferSource): Promise<ArrayBuffer> {
    const [{ name, hash, saltLength }, key] = use(given, signer, "sign");
    if (name === "HMAC") return buffer(hmac(hash.name, curves.member(key, "k"), bytesOf(data)));
    const signed = name === "Ed25519" ? bytesOf(data) : digest(hash.name, bytesOf(data));
    return buffer(
      key.crv
        ? curves.sign(key, signed, "compact")
        : rsa.sign(key, hash.name, signed, name === "RSA-PSS" ? Number(saltLength) : undefined),
    );
  }

  async verify(given: Given, verifier: CryptoKey, signature: BufferSource, data: BufferSource): Promise<boolean> {
    const [[{ name, hash, saltLength }, key], claimed] = [use(given, verifier, "verify"), bytesOf(signature)];
    if (name === "HMAC") {
      const expected = hmac(hash.name, curves.member(key, "k"), bytesOf(data));
      return expected.length === claimed.length && timingSafeEqual(expected, claimed);
    }
    const signed = name === "Ed25519" ? bytesOf(data) : digest(hash.name, bytesOf(data));
    if (key.crv) return curves.verify(key, signed, claimed, "compact");
    return rsa.verify(key, hash.name, signed, claimed, name === "RSA-PSS" ? Number(saltLength) : undefined);
  }

  async encrypt(algorithm: Given, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer> {
    return crypt(true, use(algorithm, key, "encrypt"), data);
  }

  async decrypt(algorithm: Given, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer> {
    return crypt(false, use(algorithm, key, "decrypt"), data);
  }

  async deriveBits(algorithm: Given, key: CryptoKey, bits?: number | null): Promise<ArrayBuffer> {
    return derive(use(algorithm, key, "deriveBits"), bits);
  }

  async deriveKey(
    algorithm: Given,
    key: CryptoKey,
    wanted: Given,
    extractable: boolean,
    usages: string[],
  ): Promise<CryptoKey> {
    const { length, hash } = normalize(wanted);
    return this.importKey(
      "raw",
      derive(use(algorithm, key, "deriveKey"), length ?? (hash && blockBits(hash))),
      wanted,
      extractable,
      usages,
    );
  }

  async wrapKey(format: string, key: CryptoKey, wrapper: CryptoKey, algorithm: Given): Promise<ArrayBuffer> {
    const exported = await this.exportKey(format, key);
    return crypt(
      true,
      use(algorithm, wrapper, "wrapKey"),
      format === "jwk" ? Buffer.from(JSON.stringify(exported)) : (exported as ArrayBuffer),
    );
  }

  async unwrapKey(
    format: string,
    data: BufferSource,
    wrapper: CryptoKey,
    algorithm: Given,
    ...rest: [Given, boolean, string[]]
  ): Promise<CryptoKey> {
    const plain = crypt(false, use(algorithm, wrapper, "unwrapKey"), data);
    return this.importKey(format, format === "jwk" ? JSON.parse(bytesOf(plain).toString()) : plain, ...rest);
  }
}

export const subtle = new SubtleCrypto();
