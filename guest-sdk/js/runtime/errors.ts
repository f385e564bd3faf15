// Errors in Node's shape: callers tell them apart by `code`.

const ERRNO: Record<string, number> = {
  EPERM: 1, ENOENT: 2, EIO: 5, EBADF: 9, EACCES: 13, EBUSY: 16, EEXIST: 17, EXDEV: 18, ENOTDIR: 20, EISDIR: 21,
  EINVAL: 22, EMFILE: 24, EFBIG: 27, ENOSPC: 28, EROFS: 30, EPIPE: 32, ENAMETOOLONG: 36, ENOTEMPTY: 39, ELOOP: 40,
  ENOTSUP: 95, ECONNABORTED: 103, ECONNRESET: 104, ETIMEDOUT: 110, ECONNREFUSED: 111, EHOSTUNREACH: 113,
  EAI_AGAIN: 3001, ENOTFOUND: 3008,
};

export type Coded = Error & { code: string };

export function coded(code: string, message: string, kind: new (message: string) => Error = Error): Coded {
  return Object.assign(new kind(message), { code });
}

/** The failure of a system call. `facts` has its `syscall`, and what it was about. */
export function systemError(code: string, message: string, facts: object): Coded {
  return Object.assign(new Error(message), { errno: -(ERRNO[code] ?? 4094), code }, facts);
}

export function wrongType(name: string, expected: string): Coded {
  return coded("ERR_INVALID_ARG_TYPE", `The "${name}" argument must be ${expected}`, TypeError);
}

export function checkRange(name: string, value: unknown, min: number, max: number): asserts value is number {
  if (typeof value !== "number") throw wrongType(name, "of type number");
  if (value >= min && value <= max) return;
  const message = `The value of "${name}" is out of range. It must be >= ${min} && <= ${max}. Received ${value}`;
  throw coded("ERR_OUT_OF_RANGE", message, RangeError);
}

export function abortError(cause: unknown): Coded {
  return Object.assign(new Error("The operation was aborted", { cause }), { name: "AbortError", code: "ABORT_ERR" });
}

export function unsupported(what: string, instead: string): Coded {
  return coded("ERR_NOT_IN_SANDBOX", `${what} does not work in the sandbox; ${instead}`);
}

/** Functions that throw when called or constructed. Packages import and extend many that they never use. */
export function lacking(module: string, names: string, instead: string): Record<string, () => never> {
  const refuse = (name: string): (() => never) =>
    function () {
      throw unsupported(`${module}.${name}`, instead);
    };
  return Object.fromEntries(names.split(" ").map((name) => [name, refuse(name)]));
}

/** The cause that a WASI call failed with. Anything else that it threw is thrown on. */
export function payloadOf<T>(thrown: unknown): T {
  if (!Object.hasOwn(thrown as object, "payload")) throw thrown;
  return (thrown as { payload: T }).payload;
}
