// `node:zlib`. The host does the work. Its output is valid, but not byte for byte that of Node's build of zlib.

import { Transform, type TransformCallback, type TransformOptions } from "node:stream";

import { codes } from "unenv/node/internal/zlib/codes";
import * as constants from "unenv/node/internal/zlib/constants";
import * as host from "wasmcron:handler/algorithms@0.1.0";

import { Codec, type Flush, type Format } from "../runtime/codec.js";
import { checkRange, coded, lacking, unsupported } from "../runtime/errors.js";
import { queueTask } from "../runtime/loop.js";
import { Buffer, bytesOf } from "./buffer.js";
import { inPieces } from "./pieces.js";

interface Options extends Omit<TransformOptions, "flush"> {
  level?: number;
  windowBits?: number;
  strategy?: number;
  flush?: number;
  finishFlush?: number;
  maxOutputLength?: number;
  dictionary?: unknown;
  info?: boolean;
}

/** By zlib's numbers. */
const FLUSHES: Flush[] = ["none", "partial", "sync", "full", "finish", "none"];
const EMPTY = new Uint8Array();

/** A `Codec` with Node's options. `unzip` is gzip or zlib, whichever the data turns out to be. */
class Engine {
  codec?: Codec;
  #format: Format | "unzip";
  #options: Options;

  constructor(format: Format | "unzip", options: Options) {
    for (const name of ["dictionary", "strategy", "info"] as const) {
      if (options[name]) throw unsupported(`zlib's option ${name}`, "leave it out, or use the package fflate");
    }
    checkRange("options.level", options.level ?? -1, -1, 9);
    checkRange("options.windowBits", options.windowBits || 15, 8, 15);
    [this.#format, this.#options] = [format, options];
  }

  run(input: Uint8Array, flush: Flush): Iterable<Uint8Array> {
    if (this.#format === "unzip" && input.length > 0) this.#format = input[0] === 0x1f ? "gunzip" : "inflate";
    if (this.#format === "unzip") return [];
    const { level = -1, windowBits } = this.#options;
    return (this.codec ??= new Codec(this.#format, level < 0 ? 6 : level, Math.max(windowBits || 15, 9))).run(
      input,
      flush,
    );
  }

  /** Data that is cut short is an error, unless `finishFlush` asks for less than its end. */
  *finish(input: Uint8Array): Generator<Uint8Array> {
    const finish = this.#format === "unbrotli" ? 2 : 4;
    const { finishFlush = finish } = this.#options;
    yield* this.run(input, finishFlush === finish ? "finish" : FLUSHES[finishFlush]!);
    if (finishFlush === finish && !this.codec?.hasEnded) {
      throw Object.assign(coded("Z_BUF_ERROR", "unexpected end of file"), { errno: -5 });
    }
  }
}

class Zlib extends Transform {
  #engine: Engine;
  #flush: Flush;
  #flushes = new WeakMap<Uint8Array, Flush>();
  #resume?: () => void;
  #isEmpty = true;
  #compresses: boolean;

  constructor(format: Format | "unzip", options: Options) {
    super({ ...options, flush: undefined, encoding: undefined, objectMode: false });
    this.#engine = new Engine(format, options);
    this.#flush = FLUSHES[options.flush ?? 0] ?? "none";
    this.#compresses = /^(gzip|deflate)/.test(format);
  }

  get bytesWritten(): number {
    return this.#engine.codec?.consumed ?? 0;
  }

  flush(kind?: number | (() => void), done?: () => void): void {
    if (typeof kind === "function") [kind, done] = [undefined, kind];
    if (this.writableEnded) return void (done && queueTask(done));
    const marker = Buffer.alloc(0);
    this.#flushes.set(marker, FLUSHES[kind ?? 3]!);
    this.write(marker, done);
  }

  reset(): void {
    this.#engine.codec?.close();
    this.#engine.codec = undefined;
  }

  close(done?: () => void): void {
    if (done) this.once("close", done);
    this.destroy();
  }

  override _transform(input: Buffer, _encoding: string, done: TransformCallback): void {
    this.#isEmpty &&= input.length === 0;
    this.#pump(this.#engine.run(input, this.#flushes.get(input) ?? this.#flush)[Symbol.iterator](), done);
  }

  override _flush(done: TransformCallback): void {
    if (this.#isEmpty && !this.#compresses) done();
    else this.#pump(this.#engine.finish(EMPTY), done);
  }

  override _read(size: number): void {
    const resume = this.#resume;
    this.#resume = undefined;
    if (resume) queueTask(resume);
    else super._read(size);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.reset();
    done(error);
  }

  /** A little input can make a lot of output, so this stops whenever the reader is behind. */
  #pump(pieces: Iterator<Uint8Array>, done: TransformCallback): void {
    while (!this.destroyed) {
      let next: IteratorResult<Uint8Array>;
      try {
        next = pieces.next();
      } catch (error) {
        return done(error as Error);
      }
      if (next.done) return done();
      this.#resume = () => this.#pump(pieces, done);
      if (!this.push(bytesOf(next.value)) || !this.#resume) return;
      this.#resume = undefined;
    }
  }
}

function whole(format: Format | "unzip", input: unknown, options: Options): Buffer {
  const [engine, pieces, most] = [new Engine(format, options), [] as Uint8Array[], options.maxOutputLength ?? Infinity];
  try {
    let length = 0;
    for (const piece of engine.finish(bytesOf(input, "utf8", "buffer"))) {
      if ((length += piece.length) > most)
        throw coded("ERR_BUFFER_TOO_LARGE", `Cannot create a Buffer larger than ${most} bytes`, RangeError);
      pieces.push(piece);
    }
  } finally {
    engine.codec?.close();
  }
  return Buffer.concat(pieces);
}

/** The class, its `create` function, and the two functions for a whole buffer. */
function family(name: string, format: Format | "unzip"): object {
  const kind = class extends Zlib {
    constructor(options?: Options) {
      super(format, options ?? {});
    }
  };
  const verb = name[0]!.toLowerCase() + name.slice(1);
  return {
    [name]: kind,
    [`create${name}`]: (options?: Options) => new kind(options),
    [`${verb}Sync`]: (input: unknown, options?: Options) => whole(format, input, options ?? {}),
    [verb](input: unknown, ...rest: any[]): void {
      const done = rest.pop();
      queueTask(() => {
        let output: Buffer;
        try {
          output = whole(format, input, rest[0] ?? {});
        } catch (error) {
          return done(error);
        }
        done(null, output);
      });
    },
  };
}

const FAMILIES = {
  Gzip: "gzip",
  Gunzip: "gunzip",
  Deflate: "deflate",
  Inflate: "inflate",
  DeflateRaw: "deflate-raw",
  InflateRaw: "inflate-raw",
  Unzip: "unzip",
  BrotliDecompress: "unbrotli",
} as const;

// HTTP clients offer zstd if they find its functions, so those are left out.
export default Object.assign(
  {
    ...constants,
    constants: { ...constants },
    codes,
    crc32: (data: unknown, value = 0): number =>
      inPieces(bytesOf(data)).reduce((sum, piece) => host.crc32(piece, sum), value),
    ...lacking("zlib", "BrotliCompress createBrotliCompress brotliCompress brotliCompressSync", "use gzip"),
  },
  ...Object.entries(FAMILIES).map(([name, format]) => family(name, format)),
);
