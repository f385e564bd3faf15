// AES in the modes ECB, CBC, CTR and GCM, a piece at a time. The host works on whole blocks, and keeps no state.

import * as host from "wasmcron:handler/algorithms@0.1.0";

import { coded } from "../../runtime/errors.js";
import { Buffer, bytesOf } from "../buffer.js";
import { inPieces } from "../pieces.js";
import { toBigInt, toBytes } from "./der.js";
import { timingSafeEqual } from "./hashes.js";

const BLOCK = 16;
const [EMPTY, ZEROS] = [Buffer.alloc(0), Buffer.alloc(BLOCK)];

export interface Mode {
  update(data: Uint8Array): Buffer;
  final(): Buffer;
}

/** ECB if there is no IV. */
export class Cbc implements Mode {
  pads = true;
  #held: Buffer = EMPTY;

  constructor(
    readonly encrypts: boolean,
    readonly key: Uint8Array,
    private iv: Uint8Array,
  ) {}

  update(data: Uint8Array): Buffer {
    const all = Buffer.concat([this.#held, data]);
    // The last block may turn out to hold the padding.
    const ready = Math.max(all.length - (this.pads && !this.encrypts ? 1 : 0), 0) & -BLOCK;
    this.#held = all.subarray(ready);
    return this.#blocks(all.subarray(0, ready));
  }

  final(): Buffer {
    const missing = BLOCK - this.#held.length;
    if (this.pads && this.encrypts) return this.#blocks(Buffer.concat([this.#held, Buffer.alloc(missing, missing)]));
    if (this.#held.length !== (this.pads ? BLOCK : 0)) {
      throw coded("ERR_OSSL_WRONG_FINAL_BLOCK_LENGTH", "error:1C80006B:Provider routines::wrong final block length");
    }
    if (!this.pads) return EMPTY;
    const last = this.#blocks(this.#held);
    const count = last.at(-1)!;
    if (count >= 1 && count <= BLOCK && timingSafeEqual(last.subarray(-count), Buffer.alloc(count, count)))
      return last.subarray(0, -count);
    throw coded("ERR_OSSL_BAD_DECRYPT", "error:1C800064:Provider routines::bad decrypt");
  }

  #blocks(data: Uint8Array): Buffer {
    const mode = `${this.iv.length > 0 ? "cbc" : "ecb"}-${this.encrypts ? "encrypt" : "decrypt"}`;
    const outputs = inPieces(data).map((piece) => {
      const output = host.aes(mode, this.key, this.iv, piece);
      if (this.iv.length > 0 && piece.length > 0) this.iv = (this.encrypts ? output : piece).subarray(-BLOCK);
      return output;
    });
    return Buffer.concat(outputs);
  }
}

/** Only the last `bits` of the counter count, and they wrap. */
export class Ctr implements Mode {
  #position = 0;

  constructor(
    readonly key: Uint8Array,
    readonly counter: Uint8Array,
    readonly bits = 128,
  ) {}

  update(data: Uint8Array): Buffer {
    const [first, skipped] = [toBigInt(this.counter), this.#position % BLOCK];
    const outputs: Uint8Array[] = [];
    let block = BigInt(Math.trunc(this.#position / BLOCK));
    for (let rest: Uint8Array = Buffer.concat([ZEROS.subarray(0, skipped), data]); rest.length > 0;) {
      const count = BigInt.asUintN(this.bits, first + block);
      const untilWrap = Number(2n ** BigInt(this.bits) - count) * BLOCK;
      const piece = inPieces(rest.subarray(0, Math.min(untilWrap, rest.length)))[0]!;
      outputs.push(host.aes("ctr", this.key, toBytes(first - BigInt.asUintN(this.bits, first) + count, BLOCK), piece));
      [rest, block] = [rest.subarray(piece.length), block + BigInt(piece.length >> 4)];
    }
    this.#position += data.length;
    return Buffer.concat(outputs).subarray(skipped);
  }

  final(): Buffer {
    return EMPTY;
  }
}

/** NIST SP 800-38D. */
export class Gcm implements Mode {
  /** The tag that decryption expects, or that encryption has made. */
  tag?: Buffer;
  #ctr: Ctr;
  #mask: Buffer;
  #hashKey: Uint8Array;
  #state: Uint8Array = ZEROS;
  #held: Buffer = EMPTY;
  #lengths = { associated: 0, text: 0 };

  constructor(
    readonly encrypts: boolean,
    key: Uint8Array,
    iv: Uint8Array,
    readonly tagLength = BLOCK,
  ) {
    this.#hashKey = host.aes("ecb-encrypt", key, EMPTY, ZEROS);
    if (iv.length !== 12) this.#absorb(iv);
    this.#ctr = new Ctr(
      key,
      iv.length === 12 ? Buffer.concat([iv, Buffer.of(0, 0, 0, 1)]) : this.#sum(0, iv.length),
      32,
    );
    this.#mask = this.#ctr.update(ZEROS);
  }

  associate(data: Uint8Array): void {
    if (this.#lengths.text > 0) throw coded("ERR_CRYPTO_INVALID_STATE", "Invalid state for operation setAAD");
    this.#absorb(data);
    this.#lengths.associated += data.length;
  }

  update(data: Uint8Array): Buffer {
    if (data.length === 0) return EMPTY;
    if (this.#lengths.text === 0) this.#pad();
    const output = this.#ctr.update(data);
    this.#absorb(this.encrypts ? output : data);
    this.#lengths.text += data.length;
    return output;
  }

  final(): Buffer {
    const tag = bytesOf(
      this.#sum(this.#lengths.associated, this.#lengths.text).map((byte, at) => byte ^ this.#mask[at]!),
    );
    if (this.encrypts) this.tag = tag.subarray(0, this.tagLength);
    else if (!this.tag || !timingSafeEqual(this.tag, tag.subarray(0, this.tag.length))) {
      throw new Error("Unsupported state or unable to authenticate data");
    }
    return EMPTY;
  }

  #absorb(data: Uint8Array): void {
    const all = Buffer.concat([this.#held, data]);
    this.#held = all.subarray(all.length & -BLOCK);
    for (const piece of inPieces(all.subarray(0, all.length & -BLOCK)))
      this.#state = host.ghash(this.#hashKey, this.#state, piece);
  }

  #pad(): void {
    this.#absorb(ZEROS.subarray(0, -this.#held.length & (BLOCK - 1)));
  }

  /** Ends the hash with the two lengths, and starts another. */
  #sum(...lengths: number[]): Uint8Array {
    this.#pad();
    for (const length of lengths) this.#absorb(toBytes(BigInt(length) * 8n, 8));
    const sum = this.#state;
    this.#state = ZEROS;
    return sum;
  }
}
