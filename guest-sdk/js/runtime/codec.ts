// Compression and decompression, done by the host.

import * as host from "wasmcron:handler/algorithms@0.1.0";

import { coded, payloadOf } from "./errors.js";

/** What the host takes, and gives, in one step. */
const STEP_BYTES = 65536;

export type Format = "gzip" | "deflate" | "deflate-raw" | "gunzip" | "inflate" | "inflate-raw" | "unbrotli";
export type Flush = "none" | "partial" | "sync" | "full" | "finish";

export class Codec {
  consumed = 0;
  /** Whether the compressed data has come to its end. */
  hasEnded = false;
  #start: () => host.Codec;
  #hasMembers: boolean;
  /** It is open only while data flows, since nothing closes one that is forgotten. */
  #open?: host.Codec;

  constructor(format: Format, level = 6, windowBits = 15) {
    this.#start = () => host.Codec.start(format, level, windowBits);
    this.#hasMembers = format === "gunzip";
  }

  /** Yields the output in pieces. Input after the end is ignored, unless it starts another member of a gzip file. */
  *run(input: Uint8Array, flush: Flush = "none"): Generator<Uint8Array> {
    for (;;) {
      if (this.hasEnded && !(this.#hasMembers && input[0])) return;
      const [consumed, output, hasEnded] = this.#step(
        input.subarray(0, STEP_BYTES),
        input.length > STEP_BYTES ? "none" : flush,
      );
      input = input.subarray(consumed);
      this.consumed += consumed;
      this.hasEnded = hasEnded;
      if (hasEnded) this.close();
      if (output.length > 0) yield output;
      if (!hasEnded && input.length === 0 && output.length < STEP_BYTES) return;
    }
  }

  close(): void {
    this.#open?.[Symbol.dispose]();
    this.#open = undefined;
  }

  #step(input: Uint8Array, flush: Flush): ReturnType<host.Codec["step"]> {
    try {
      return (this.#open ??= this.#start()).step(input, flush);
    } catch (thrown) {
      this.close();
      throw Object.assign(coded("Z_DATA_ERROR", payloadOf(thrown)), { errno: -3 });
    }
  }
}
