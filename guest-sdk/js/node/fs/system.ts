// Paths and open files, over `wasi:filesystem`.

import { type Descriptor, getDirectories } from "wasi:filesystem/preopens@0.2.0";

import { payloadOf, systemError } from "../../runtime/errors.js";
import { uncaught } from "../../runtime/loop.js";
import { NoRetry } from "../../src/errors.js";
import { bytesOf } from "../buffer.js";
import path from "../path.js";
import { fileURLToPath } from "../url.js";

/** As jco's half of `node:fs` hands it over. */
export type Path = { tag: "text" | "file-url"; val: string } | { tag: "bytes"; val: Uint8Array };

/** Node's code and words for each of WASI's. */
const FAILURES: Record<string, [code: string, text: string]> = {
  access: ["EACCES", "permission denied"],
  "bad-descriptor": ["EBADF", "bad file descriptor"],
  busy: ["EBUSY", "resource busy or locked"],
  exist: ["EEXIST", "file already exists"],
  "file-too-large": ["EFBIG", "file too large"],
  invalid: ["EINVAL", "invalid argument"],
  "is-directory": ["EISDIR", "illegal operation on a directory"],
  loop: ["ELOOP", "too many symbolic links encountered"],
  "name-too-long": ["ENAMETOOLONG", "name too long"],
  "no-entry": ["ENOENT", "no such file or directory"],
  "insufficient-space": ["ENOSPC", "no space left on device"],
  "not-directory": ["ENOTDIR", "not a directory"],
  "not-empty": ["ENOTEMPTY", "directory not empty"],
  unsupported: ["ENOTSUP", "operation not supported"],
  "not-permitted": ["EPERM", "operation not permitted"],
  "read-only": ["EROFS", "read-only file system; write under /tmp, or in one of the job's `allow.dirs`"],
  "cross-device": ["EXDEV", "cross-device link not permitted"],
};

export const FOLLOW = { symlinkFollow: true };
export const NO_FOLLOW = { symlinkFollow: false };

const PROJECT = "/app";

/** Longest first. */
let roots: [Descriptor, string][] | undefined;

export function textOf(given: Path): string {
  return given.tag === "bytes"
    ? bytesOf(given.val).toString()
    : given.tag === "text"
      ? given.val
      : fileURLToPath(given.val);
}

/** Fails as WASI would. */
export function refuse(cause: string): never {
  throw Object.assign(new Error(cause), { payload: cause });
}

/** The directory that the host has opened above a file, and the way from there. */
export function locate(file: string): [Descriptor, string] {
  const whole = file ? `${path.resolve(file)}/` : refuse("no-entry");
  const [directory, prefix] = rootOf(whole);
  // A directory that is granted as `/data` is `data` in the working directory too.
  const outside = whole.startsWith(`${PROJECT}/`) && prefix === "/" && whole.slice(PROJECT.length);
  const granted = outside && rootOf(outside)[1];
  if (granted && granted !== "/") {
    refuseIfBundled(directory, granted.slice(1, -1));
    return locate(outside);
  }
  return [directory, whole.slice(prefix.length, -1).replace(/^\/$/, "") || "."];
}

function rootOf(whole: string): [Descriptor, string] {
  roots ??= getDirectories()
    .map(([directory, name]): [Descriptor, string] => [directory, path.resolve(name).replace(/\/?$/, "/")])
    .sort(([, a], [, b]) => b.length - a.length);
  return roots.find(([, name]) => whole.startsWith(name)) ?? refuse("no-entry");
}

/** This also fails the attempt, since `existsSync` and many callers take any error for a missing file. */
function refuseIfBundled(top: Descriptor, name: string): void {
  try {
    top.statAt(NO_FOLLOW, `${PROJECT.slice(1)}/${name}`);
  } catch (thrown) {
    return void payloadOf(thrown);
  }
  const error = new NoRetry(
    `${name} may mean the granted /${name}, or the copy that the build bundled; ` +
      `grant the directory as ${PROJECT}/${name} to hide that copy, or under another name`,
  );
  uncaught.fail(error);
  throw error;
}

/** Gives a failure of WASI the shape that Node's has. */
export function syscall<T>(name: string, files: string[], work: () => T): T {
  try {
    return work();
  } catch (thrown) {
    const cause = payloadOf<string>(thrown);
    const [code, text] = FAILURES[cause] ?? ["EIO", cause];
    const about = files.map((file) => ` '${file}'`).join(" ->");
    const facts = {
      syscall: name,
      ...(files[0] !== undefined && { path: files[0] }),
      ...(files[1] !== undefined && { dest: files[1] }),
    };
    throw systemError(code, `${code}: ${text}, ${name}${about}`, facts);
  }
}

/** One call about one path. */
export function at<T>(name: string, file: string, work: (directory: Descriptor, rest: string) => T): T {
  return syscall(name, [file], () => work(...locate(file)));
}
