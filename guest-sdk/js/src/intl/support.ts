// What the other files of this folder share.

// oxlint-disable-next-line typescript/triple-slash-reference -- nothing else brings these into a handler's project
/// <reference path="./host.d.ts" />

/** What applies where a handler names no locale or no zone. */
export const defaults = { locale: "en-US", timeZone: "UTC" };

/** Calls the host, and throws its refusal as the kind of error that it names. */
export function ask<T>(hostFunction: () => T): T {
  try {
    return hostFunction();
  } catch (thrown) {
    const [, kind, message] = /^(Range|Type)Error: (.*)/s.exec(String((thrown as { payload?: unknown }).payload)) ?? [];
    throw kind === "Range" ? new RangeError(message) : kind === "Type" ? new TypeError(message) : thrown;
  }
}

export function unsupported(what: string, instead: string): never {
  throw new RangeError(`wasmcron's Intl does not support ${what}; ${instead}`);
}

/** Adds members as the engine does: `for...in` does not list them. */
export function define(target: object, members: object): void {
  for (const [name, value] of Object.entries(members)) {
    Object.defineProperty(target, name, { value, writable: true, configurable: true, enumerable: false });
  }
}
