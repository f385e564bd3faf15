// WASI's streams, read and written without holding up the event loop.

import type { InputStream, IoError, OutputStream, StreamError } from "wasi:io/streams@0.2.0";

import { payloadOf } from "./errors.js";
import { whenReady } from "./loop.js";

const READ_BYTES = 65536n;

/** There are no bytes at the end. */
export type OnRead = (error: Error | null, bytes?: Uint8Array) => void;
export type OnDone = (error?: Error | null) => void;
/** Makes an `Error` of a stream's failure, or else of its being closed. */
type Explain = (cause?: IoError) => Error;

function failure(error: StreamError, explain: Explain): Error {
  if (error.tag === "closed") return explain();
  const explained = explain(error.val);
  error.val[Symbol.dispose]();
  return explained;
}

export class Input {
  #stream: InputStream;
  #explain: Explain;
  #cancel?: () => void;

  constructor(stream: InputStream, explain: Explain) {
    [this.#stream, this.#explain] = [stream, explain];
  }

  /** One read at a time. It always waits for its turn, so that a fast peer cannot starve timers. */
  read(done: OnRead): void {
    this.#cancel = whenReady(
      () => this.#stream.subscribe(),
      () => {
        let bytes: Uint8Array;
        try {
          bytes = this.#stream.read(READ_BYTES);
        } catch (thrown) {
          const error = payloadOf<StreamError>(thrown);
          return done(error.tag === "closed" ? null : failure(error, this.#explain));
        }
        if (bytes.length === 0) this.read(done);
        else done(null, bytes);
      },
    );
  }

  /** Forgets a read that is under way. */
  pause(): void {
    this.#cancel?.();
  }

  close(): void {
    this.pause();
    this.#stream[Symbol.dispose]();
  }
}

export class Output {
  #stream: OutputStream;
  #explain: Explain;
  #cancel?: () => void;

  constructor(stream: OutputStream, explain: Explain) {
    [this.#stream, this.#explain] = [stream, explain];
  }

  /** One write at a time. It calls back at once if the host takes everything. */
  write(bytes: Uint8Array, done: OnDone): void {
    try {
      for (let room; bytes.length > 0 && (room = Number(this.#stream.checkWrite())) > 0; bytes = bytes.subarray(room)) {
        this.#stream.write(bytes.subarray(0, room));
      }
    } catch (thrown) {
      return done(failure(payloadOf(thrown), this.#explain));
    }
    if (bytes.length === 0) done();
    else this.whenReady(() => this.write(bytes, done));
  }

  whenReady(callback: () => void): void {
    this.#cancel = whenReady(() => this.#stream.subscribe(), callback);
  }

  close(): void {
    this.#cancel?.();
    this.#stream[Symbol.dispose]();
  }
}
