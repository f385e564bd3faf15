// `createCipheriv` and `createDecipheriv`.

import { Transform, type TransformCallback, type TransformOptions } from "node:stream";
import { StringDecoder } from "node:string_decoder";

import { coded } from "../../runtime/errors.js";
import { Buffer, bytesOf } from "../buffer.js";
import { Cbc, Ctr, Gcm, type Mode } from "./aes.js";
import { secretOf } from "./keys.js";

export type Options = TransformOptions & { authTagLength?: number };

const TAG_LENGTHS = [4, 8, 12, 13, 14, 15, 16];

export const getCiphers = (): string[] =>
  [128, 192, 256].flatMap((bits) => ["cbc", "ctr", "ecb", "gcm"].map((mode) => `aes-${bits}-${mode}`));

const badState = (operation: string): Error =>
  coded("ERR_CRYPTO_INVALID_STATE", `Invalid state for operation ${operation}`);
const badTag = (length: number): Error =>
  coded("ERR_CRYPTO_INVALID_AUTH_TAG", `Invalid authentication tag length: ${length}`, TypeError);

export class Cipher extends Transform {
  #mode: Mode;
  #tagLength?: number;
  #decoder?: StringDecoder;
  #isOver = false;

  constructor(encrypts: boolean, algorithm: string, secret: unknown, vector: unknown, options: Options = {}) {
    super(options);
    const [, bits, mode = "cbc"] = /^aes-?(128|192|256)(?:-(cbc|ctr|ecb|gcm))?$/.exec(algorithm.toLowerCase()) ?? [];
    if (!bits)
      throw coded(
        "ERR_CRYPTO_UNKNOWN_CIPHER",
        `Unknown cipher ${algorithm}; the sandbox has AES in the modes CBC, CTR, ECB and GCM`,
      );
    const [key, iv] = [Buffer.from(secretOf(secret)), Buffer.from(bytesOf(vector ?? "", "utf8", "iv"))];
    if (key.length * 8 !== Number(bits)) throw coded("ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length", RangeError);
    if (mode === "gcm" ? iv.length === 0 : iv.length !== (mode === "ecb" ? 0 : 16)) {
      throw coded("ERR_CRYPTO_INVALID_IV", "Invalid initialization vector", TypeError);
    }
    this.#tagLength = options.authTagLength;
    if (!TAG_LENGTHS.includes(this.#tagLength ?? 16)) throw badTag(this.#tagLength!);
    this.#mode =
      mode === "gcm"
        ? new Gcm(encrypts, key, iv, this.#tagLength)
        : mode === "ctr"
          ? new Ctr(key, iv)
          : new Cbc(encrypts, key, iv);
  }

  update(data: unknown, from?: string, to?: BufferEncoding): Buffer | string {
    if (this.#isOver) throw new Error("Trying to add data in unsupported state");
    const output = this.#mode.update(bytesOf(data, from));
    return this.#decoderFor(to)?.write(output) ?? output;
  }

  final(to?: BufferEncoding): Buffer | string {
    if (this.#isOver) throw badState("final");
    this.#isOver = true;
    const output = this.#mode.final();
    return this.#decoderFor(to)?.end(output) ?? output;
  }

  setAutoPadding(pads = true): this {
    if (this.#mode instanceof Cbc) this.#mode.pads = Boolean(pads);
    return this;
  }

  setAAD(data: unknown, options?: { encoding?: string }): this {
    this.#gcm("setAAD").associate(bytesOf(data, options?.encoding));
    return this;
  }

  getAuthTag(): Buffer {
    const { tag, encrypts } = this.#gcm("getAuthTag");
    if (!tag || !encrypts) throw badState("getAuthTag");
    return tag;
  }

  setAuthTag(given: unknown, encoding?: string): this {
    const tag = Buffer.from(bytesOf(given, encoding));
    if (!TAG_LENGTHS.includes(tag.length) || tag.length !== (this.#tagLength ?? tag.length)) throw badTag(tag.length);
    this.#gcm("setAuthTag").tag = tag;
    return this;
  }

  override _transform(data: Buffer, _encoding: string, done: TransformCallback): void {
    done(null, this.update(data));
  }

  override _flush(done: TransformCallback): void {
    try {
      this.push(this.final());
    } catch (error) {
      return done(error as Error);
    }
    done();
  }

  #gcm(operation: string): Gcm {
    if (this.#mode instanceof Gcm) return this.#mode;
    throw badState(operation);
  }

  #decoderFor(encoding?: string): StringDecoder | undefined {
    return encoding && encoding !== "buffer"
      ? (this.#decoder ??= new StringDecoder(encoding as BufferEncoding))
      : undefined;
  }
}
