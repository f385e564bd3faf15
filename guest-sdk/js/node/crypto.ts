// `node:crypto`.

import { Transform, type TransformCallback, Writable } from "node:stream";

import { coded, lacking } from "../runtime/errors.js";
import { queueTask } from "../runtime/loop.js";
import { bytesOf } from "./buffer.js";
import { Cipher, getCiphers, type Options as CipherOptions } from "./crypto/ciphers.js";
import { agree, CURVES } from "./crypto/curves.js";
import * as hashes from "./crypto/hashes.js";
import { asymmetricOf, essence, generatePrivate, KeyObject, secretOf } from "./crypto/keys.js";
import { randomBytes, randomFill, randomInt } from "./crypto/random.js";
import * as signatures from "./crypto/signatures.js";

const spelled = (bytes: Uint8Array, encoding?: string): Buffer | string =>
  encoding && encoding !== "buffer" ? bytesOf(bytes).toString(encoding as BufferEncoding) : bytesOf(bytes);

/** Most hashes are never used as streams, and setting one up costs more than the hash, so that waits until it is needed. */
function LazyTransform(): void {}
LazyTransform.prototype = Object.create(Transform.prototype);
for (const name of ["_readableState", "_writableState"]) {
  Object.defineProperty(LazyTransform.prototype, name, {
    get() {
      Reflect.apply(Transform, this, []);
      return this[name];
    },
    set(value) {
      Object.defineProperty(this, name, { value, writable: true });
    },
  });
}

class Hash extends (LazyTransform as unknown as typeof Transform) {
  #hasher?: Partial<hashes.Hasher> & Omit<hashes.Hasher, "clone">;

  constructor(hasher: Omit<hashes.Hasher, "clone">) {
    super();
    this.#hasher = hasher;
  }

  update(data: unknown, encoding?: string): this {
    this.#unfinished().update(bytesOf(data, encoding));
    return this;
  }

  digest(encoding?: string): Buffer | string {
    const digest = this.#unfinished().digest();
    this.#hasher = undefined;
    return spelled(digest, encoding);
  }

  copy(): Hash {
    return new Hash(this.#unfinished().clone!());
  }

  override _transform(data: Buffer, _encoding: string, done: TransformCallback): void {
    this.update(data);
    done();
  }

  /** `digest` still works after a pipeline has ended in a hash. */
  override _flush(done: TransformCallback): void {
    const digest = this.#unfinished().digest();
    this.#hasher = { update: () => {}, digest: () => digest };
    done(null, digest);
  }

  #unfinished(): Partial<hashes.Hasher> & Omit<hashes.Hasher, "clone"> {
    if (this.#hasher) return this.#hasher;
    throw coded("ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
  }
}

/** Both `Sign` and `Verify`. */
class Signature extends Writable {
  #hasher: hashes.Hasher;

  constructor(readonly algorithm: string) {
    super();
    this.#hasher = hashes.hasher(algorithm);
  }

  update(data: unknown, encoding?: string): this {
    this.#hasher.update(bytesOf(data, encoding));
    return this;
  }

  sign(key: unknown, encoding?: string): Buffer | string {
    return spelled(signatures.signDigest(this.algorithm, this.#hasher.digest(), key), encoding);
  }

  verify(key: unknown, signature: unknown, encoding?: string): boolean {
    return signatures.verifyDigest(this.algorithm, this.#hasher.digest(), key, bytesOf(signature, encoding));
  }

  override _write(data: Buffer, _encoding: string, done: () => void): void {
    this.update(data);
    done();
  }
}

/** Given a callback as its last argument, the function hands that its outcome. */
function orLater<T>(
  work: (...args: any[]) => T,
  results: (result: T) => unknown[] = (result) => [result],
): (...args: any[]) => T | void {
  return (...args) => {
    if (typeof args.at(-1) !== "function") return work(...args);
    const done = args.pop();
    const result = work(...args);
    queueTask(() => done(null, ...results(result)));
  };
}

function generateKeyPairSync(
  type: string,
  options: Record<string, any> = {},
): { publicKey: unknown; privateKey: unknown } {
  const key = generatePrivate(type, options);
  const [publicKey, privateKey] = [new KeyObject(essence(key, false)), new KeyObject(key)];
  return {
    publicKey: options.publicKeyEncoding ? publicKey.export(options.publicKeyEncoding) : publicKey,
    privateKey: options.privateKeyEncoding ? privateKey.export(options.privateKeyEncoding) : privateKey,
  };
}

const createSecretKey = (key: unknown, encoding?: string): KeyObject =>
  new KeyObject({ kty: "oct", k: bytesOf(key, encoding, "key").toString("base64url") });
const generateKeySync = (_type: string, { length }: { length: number }): KeyObject =>
  createSecretKey(randomBytes(length >> 3));
const hkdfSync = (hash: string, key: unknown, salt: unknown, info: unknown, length: number): ArrayBufferLike =>
  hashes.hkdf(hash, secretOf(key), bytesOf(salt), bytesOf(info), length).buffer;

const generateKeyPair = Object.assign(orLater(generateKeyPairSync, Object.values), {
  [Symbol.for("nodejs.util.promisify.custom")]: async (type: string, options?: object) =>
    generateKeyPairSync(type, options),
});

export default {
  constants: signatures.constants,
  webcrypto: crypto,
  get subtle(): unknown {
    return crypto.subtle;
  },

  Hash,
  Hmac: Hash,
  getHashes: hashes.getHashes,
  createHash: (algorithm: string): Hash => new Hash(hashes.hasher(algorithm)),
  createHmac: (algorithm: string, key: unknown, options?: { encoding?: string }): Hash =>
    new Hash(hashes.keyedHasher(algorithm, secretOf(key, options?.encoding))),
  hash: (algorithm: string, data: unknown, encoding = "hex"): Buffer | string =>
    spelled(hashes.digest(algorithm, bytesOf(data)), encoding),
  timingSafeEqual: hashes.timingSafeEqual,
  pbkdf2: orLater(hashes.pbkdf2),
  pbkdf2Sync: hashes.pbkdf2,
  scrypt: orLater(hashes.scrypt),
  scryptSync: hashes.scrypt,
  hkdf: orLater(hkdfSync),
  hkdfSync,

  randomBytes: orLater(randomBytes),
  pseudoRandomBytes: orLater(randomBytes),
  randomFill: orLater(randomFill),
  randomFillSync: randomFill,
  randomInt: orLater(randomInt),
  randomUUID: (): string => crypto.randomUUID(),
  getRandomValues: (target: Uint8Array<ArrayBuffer>): Uint8Array => crypto.getRandomValues(target),

  getCiphers,
  createCipheriv: (algorithm: string, key: unknown, iv: unknown, options?: CipherOptions): Cipher =>
    new Cipher(true, algorithm, key, iv, options),
  createDecipheriv: (algorithm: string, key: unknown, iv: unknown, options?: CipherOptions): Cipher =>
    new Cipher(false, algorithm, key, iv, options),

  KeyObject,
  createSecretKey,
  createPublicKey: (key: unknown): KeyObject => new KeyObject(asymmetricOf(key, "public")),
  createPrivateKey: (key: unknown): KeyObject => new KeyObject(asymmetricOf(key, "private")),
  generateKey: orLater(generateKeySync),
  generateKeySync,
  generateKeyPair,
  generateKeyPairSync,
  getCurves: (): string[] => Object.values(CURVES).flatMap(({ kty, name }) => (kty === "EC" ? [name] : [])),
  getFips: (): number => 0,

  Sign: Signature,
  Verify: Signature,
  createSign: (algorithm: string): Signature => new Signature(algorithm),
  createVerify: (algorithm: string): Signature => new Signature(algorithm),
  sign: orLater(signatures.sign),
  verify: orLater(signatures.verify),
  publicEncrypt: signatures.publicEncrypt,
  privateDecrypt: signatures.privateDecrypt,
  diffieHellman: (keys: { privateKey: unknown; publicKey: unknown }): Buffer =>
    agree(asymmetricOf(keys.privateKey, "private"), asymmetricOf(keys.publicKey, "public")),

  ...lacking(
    "crypto",
    "ECDH createECDH DiffieHellman createDiffieHellman getDiffieHellman",
    "use `generateKeyPair` and `diffieHellman`",
  ),
  ...lacking("crypto", "privateEncrypt publicDecrypt", "use `sign` and `verify`"),
  ...lacking(
    "crypto",
    "X509Certificate Certificate generatePrime generatePrimeSync checkPrime checkPrimeSync",
    "use a package in plain JavaScript",
  ),
};
