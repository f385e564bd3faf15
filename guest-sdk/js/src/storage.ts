// Values that outlive an attempt. A write from an attempt that was superseded never returns: the attempt ends.

import * as checkpoint from "wasmcron:handler/checkpoint@0.1.0";
import * as state from "wasmcron:handler/state@0.1.0";

import { call, kind, own, text } from "./calls.js";

/** One value per run, of up to 256 KiB. */
export class Checkpoint {
  /** The text that was last saved in this run. */
  get(): string | undefined {
    return decode(this.bytes(), "the checkpoint");
  }

  bytes(): Uint8Array | undefined {
    return own(call(() => checkpoint.get()));
  }

  /** The revision of the job that saved the value. */
  revision(): string | undefined {
    return call(() => checkpoint.revision());
  }

  /** Once this has returned, the next attempt sees the value. */
  set(value: string | Uint8Array): void {
    call(() => checkpoint.set(encode(value)));
  }
}

/** A job's values by key, of up to 256 KiB each. A key is 1 to 256 bytes long and holds no control character. */
export class State {
  get(key: string): string | undefined {
    return decode(this.bytes(key), `the state ${JSON.stringify(key)}`);
  }

  bytes(key: string): Uint8Array | undefined {
    return own(call(() => state.get(text(key, "a key"))));
  }

  /** Once this has returned, later attempts see the value. */
  set(key: string, value: string | Uint8Array): void {
    call(() => state.set(text(key, "a key"), encode(value)));
  }

  /** Deleting a key that has no value is no error. */
  delete(key: string): void {
    call(() => state.delete(text(key, "a key")));
  }
}

function encode(value: string | Uint8Array): Uint8Array {
  if (value instanceof Uint8Array) return value;
  if (typeof value === "string") return new TextEncoder().encode(value);
  throw new TypeError(`a value must be a string or a Uint8Array, not ${kind(value)}; use JSON.stringify`);
}

function decode(value: Uint8Array | undefined, what: string): string | undefined {
  try {
    return value && new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(value);
  } catch {
    throw new TypeError(`${what} is not text; read it with bytes()`);
  }
}
