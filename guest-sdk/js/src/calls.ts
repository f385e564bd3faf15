// What every call to the host needs. The engine traps, or wraps around, on an argument of the wrong type or range.

// oxlint-disable-next-line typescript/triple-slash-reference -- nothing else brings these into a handler's project
/// <reference path="./host.d.ts" />

/** Turns the host's refusal into a plain `Error`. */
export function call<T>(hostFunction: () => T): T {
  try {
    return hostFunction();
  } catch (thrown) {
    const refusal = (thrown as { payload?: unknown }).payload;
    throw typeof refusal === "string" ? new Error(refusal) : thrown;
  }
}

/** What the engine hands over is no instance of the `Uint8Array` that handlers see. */
export function own(bytes: Uint8Array | undefined): Uint8Array | undefined {
  return bytes && new Uint8Array(bytes);
}

export function text(value: unknown, what: string): string {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, not ${kind(value)}`);
  return value;
}

export function optionalText(value: unknown, what: string): string | undefined {
  return value === undefined ? value : text(value, what);
}

export function count(value: number, what: string): bigint {
  if (!Number.isSafeInteger(value) || value < 0) {
    throw new RangeError(`${what} must be a whole number from 0 up, not ${value}`);
  }
  return BigInt(value);
}

export function kind(value: unknown): string {
  return value === null ? "null" : typeof value;
}
