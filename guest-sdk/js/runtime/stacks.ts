// Stacks as V8 has them. The engine's have no message, and name the lines of the bundle.

import { framesOf } from "../src/describe.js";
import { define } from "./web.js";

const engineStack = Object.getOwnPropertyDescriptor(Error.prototype, "stack")!;
const { captureStackTrace } = Error;

/** Packages set `Error.prepareStackTrace` for a moment, to learn which file calls them. */
function present(error: object, stack: string): unknown {
  const sites = framesOf(stack).map(({ name, file, line }) => ({
    getFunctionName: () => name,
    getFileName: () => file,
    getLineNumber: () => line,
    getColumnNumber: () => 1,
    getThis: () => undefined,
    getTypeName: () => null,
    getMethodName: () => null,
    isEval: () => false,
    isNative: () => false,
    toString: () => `${name} (${file}:${line})`,
  }));
  if (typeof Error.prepareStackTrace === "function") return Error.prepareStackTrace(error as Error, sites as never);
  return [Error.prototype.toString.call(error), ...sites].join("\n    at ");
}

Object.defineProperty(Error.prototype, "stack", {
  ...engineStack,
  get(this: Error): unknown {
    return present(this, engineStack.get!.call(this));
  },
});

define(Error, {
  stackTraceLimit: 10,
  captureStackTrace(target: object, above: Function = Error.captureStackTrace): void {
    const raw = { stack: "" };
    captureStackTrace(raw, above);
    // The text is made on demand, since some packages capture a stack for every query.
    define(target, {
      get stack() {
        return present(target, raw.stack);
      },
      set stack(stack) {
        define(target, { stack });
      },
    });
  },
});
