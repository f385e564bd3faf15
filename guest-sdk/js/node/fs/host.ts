// jco's `node:fs` checks the arguments, and has the streams, callbacks and promises. It leaves the operations to a
// host, which here is this module.

import type { Datetime, NewTimestamp, Stat } from "wasi:filesystem/preopens@0.2.0";

import { type Coded, coded, lacking, unsupported } from "../../runtime/errors.js";
import { Buffer } from "../buffer.js";
import path from "../path.js";
import * as files from "./files.js";
import { at, FOLLOW, locate, NO_FOLLOW, type Path, refuse, syscall, textOf } from "./system.js";

type Target = { tag: "path"; val: Path } | { tag: "descriptor"; val: number };
type Mode = { val: number | string };
type Flags = Record<string, boolean>;

const NO_PERMISSIONS = "WASI has no owners or permissions, so set them on the granted directory";
const MAX_LINKS = 40;
/** jco's name for each of WASI's types, and a plausible `mode`, since WASI has no permissions. */
const TYPES: Record<string, [name: string, mode: number]> = {
  "regular-file": ["file", 0o100644],
  directory: ["directory", 0o40755],
  "symbolic-link": ["symlink", 0o120777],
};

const typeName = (type: string): string => TYPES[type]?.[0] ?? type.replace("-device", "");

/** Nothing, if there is no such file. */
function typeOf(file: string, flags = NO_FOLLOW): string | undefined {
  try {
    return typeName(at("lstat", file, (directory, rest) => directory.statAt(flags, rest)).type);
  } catch (error) {
    if ((error as Coded).code !== "ENOENT") throw error;
  }
}

function describe(stat: Stat, ino: bigint, asBigInt: boolean): object {
  const nanoseconds = (time?: Datetime): bigint =>
    time ? time.seconds * 1_000_000_000n + BigInt(time.nanoseconds) : 0n;
  const [atime, mtime, ctime] = [
    stat.dataAccessTimestamp,
    stat.dataModificationTimestamp,
    stat.statusChangeTimestamp,
  ].map(nanoseconds);
  const { linkCount: nlink, size } = stat;
  const counts = {
    dev: 0,
    ino: BigInt.asUintN(52, ino),
    mode: TYPES[stat.type]?.[1] ?? 0,
    nlink,
    uid: 0,
    gid: 0,
    rdev: 0,
    size,
    blksize: 4096,
    blocks: (size + 511n) / 512n,
  };
  const described: Record<string, unknown> = { fileType: typeName(stat.type) };
  for (const [name, count] of Object.entries(counts))
    described[name] = asBigInt ? { tag: "bigint", val: BigInt(count) } : { tag: "number", val: Number(count) };
  for (const [name, time = 0n] of Object.entries({ atime, mtime, ctime, birthtime: ctime })) {
    described[`${name}Ms`] = asBigInt
      ? { tag: "bigint", val: time / 1_000_000n }
      : { tag: "number", val: Number(time / 1000n) / 1000 };
    if (asBigInt) described[`${name}Ns`] = time;
  }
  return described;
}

const statWith =
  (name: string, flags: typeof FOLLOW) =>
  (file: Path, { bigint, throwIfNoEntry }: Flags): object | undefined => {
    if (!throwIfNoEntry && !typeOf(textOf(file), flags)) return undefined;
    return at(name, textOf(file), (directory, rest) =>
      describe(directory.statAt(flags, rest), directory.metadataHashAt(flags, rest).lower, bigint!),
    );
  };

/** A copy is commonly given the mode of its original, which changes nothing here. */
function keepMode({ type }: Stat, { val }: Mode): void {
  const wanted = typeof val === "string" ? parseInt(val, 8) : val;
  if ((wanted ^ (TYPES[type]?.[1] ?? 0)) & 0o7777) throw unsupported("changing a file's mode", NO_PERMISSIONS);
}

function timestamp(seconds: number): NewTimestamp {
  return {
    tag: "timestamp",
    val: {
      seconds: BigInt(Math.floor(seconds)),
      nanoseconds: Math.min(Math.round((seconds % 1) * 1e6), 999_999) * 1000,
    },
  };
}

const timesWith =
  (flags: typeof FOLLOW) =>
  (file: Path, accessed: number, modified: number): void =>
    at("utime", textOf(file), (directory, rest) =>
      directory.setTimesAt(flags, rest, timestamp(accessed), timestamp(modified)),
    );

function withTarget<T>(target: Target, flags: string, work: (fd: number) => T): T {
  return target.tag === "descriptor" ? work(target.val) : files.briefly(textOf(target.val), flags, work);
}

const writeWith =
  (usual: string) =>
  (target: Target, data: Uint8Array, { flag, flush }: { flag?: string; flush: boolean }): void =>
    withTarget(target, flag ?? usual, (fd) => {
      files.write(fd, data);
      if (flush) files.withFile("fsync", fd, (descriptor) => descriptor.sync());
    });

/** Sorted, as Node's are. */
function list(folder: string): { name: string; fileType: string }[] {
  return at("scandir", folder, (directory, rest) => {
    const opened = directory.openAt(FOLLOW, rest, { directory: true }, { read: true });
    const [entries, found] = [opened.readDirectory(), []] as [
      ReturnType<typeof opened.readDirectory>,
      ReturnType<typeof list>,
    ];
    for (let entry; (entry = entries.readDirectoryEntry());)
      found.push({ name: entry.name, fileType: typeName(entry.type) });
    for (const resource of [entries, opened]) resource[Symbol.dispose]();
    return found.sort((a, b) => (a.name < b.name ? -1 : 1));
  });
}

/** Returns the first directory that it made. */
function makeAll(folder: string): string | undefined {
  if (typeOf(folder, FOLLOW) === "directory") return undefined;
  const first =
    typeOf(path.dirname(folder), FOLLOW) || folder === path.dirname(folder) ? undefined : makeAll(path.dirname(folder));
  at("mkdir", folder, (directory, rest) => directory.createDirectoryAt(rest));
  return first ?? folder;
}

function remove(file: string, type: string | undefined): void {
  if (type !== "directory")
    return at(type ? "unlink" : "lstat", file, (directory, rest) => directory.unlinkFileAt(rest));
  for (const { name, fileType } of list(file)) remove(path.join(file, name), fileType);
  at("rmdir", file, (directory, rest) => directory.removeDirectoryAt(rest));
}

function copyFile(from: string, to: string, flags: string): void {
  files.briefly(from, "r", (source) => {
    if (path.resolve(from) === path.resolve(to)) return;
    files.briefly(to, flags, (target) => {
      while (files.write(target, files.read(source, 1 << 20)) > 0);
    });
  });
}

function copy(from: string, to: string, options: Flags): void {
  const type = typeOf(from, options.dereference ? FOLLOW : NO_FOLLOW);
  if (type === "symlink") return at("symlink", to, (directory, rest) => directory.symlinkAt(readlink(from), rest));
  if (type !== "directory") {
    if (options.force || options.errorOnExist || !typeOf(to)) copyFile(from, to, options.force ? "w" : "wx");
    if (!options.preserveTimestamps) return;
    const { dataAccessTimestamp, dataModificationTimestamp } = at("stat", from, (directory, rest) =>
      directory.statAt(FOLLOW, rest),
    );
    const times = [dataAccessTimestamp!, dataModificationTimestamp!].map((val) => ({ tag: "timestamp", val })) as [
      NewTimestamp,
      NewTimestamp,
    ];
    return at("utime", to, (directory, rest) => directory.setTimesAt(FOLLOW, rest, ...times));
  }
  if (!options.recursive) throw coded("ERR_FS_EISDIR", `Recursive option is required to copy directories: ${from}`);
  if (`${path.resolve(to)}/`.startsWith(`${path.resolve(from)}/`))
    throw coded("ERR_FS_CP_EINVAL", `Cannot copy ${from} to a subdirectory of self ${to}`);
  makeAll(to);
  for (const { name } of list(from)) copy(path.join(from, name), path.join(to, name), options);
}

const readlink = (file: string): string => at("readlink", file, (directory, rest) => directory.readlinkAt(rest));

function realpath(file: string, links = 0): string {
  if (links > MAX_LINKS) syscall("realpath", [file], () => refuse("loop"));
  if (file === "/") return file;
  const whole = path.join(realpath(path.dirname(file), links), path.basename(file));
  return typeOf(whole) === "symlink" ? realpath(path.resolve(path.dirname(whole), readlink(whole)), links + 1) : whole;
}

function between(
  name: string,
  from: Path,
  to: Path,
  work: (source: ReturnType<typeof locate>, target: ReturnType<typeof locate>) => void,
): void {
  syscall(name, [textOf(from), textOf(to)], () => work(locate(textOf(from)), locate(textOf(to))));
}

export default {
  open: (file: Path, flags: { val: string | number }): number => files.open(textOf(file), flags.val),
  close: files.close,
  read(fd: number, length: number, position?: bigint): object {
    const data = files.read(fd, length, position);
    return { bytesRead: data.length, data };
  },
  readv(fd: number, lengths: number[], position?: bigint): object {
    const data = files.read(
      fd,
      lengths.reduce((sum, length) => sum + length, 0),
      position,
    );
    let end = 0;
    return { bytesRead: data.length, buffers: lengths.map((length) => data.subarray(end, (end += length))) };
  },
  write: files.write,
  writev: (fd: number, pieces: Uint8Array[], position?: bigint): number =>
    files.write(fd, Buffer.concat(pieces), position),
  fstat: (fd: number, { bigint }: Flags): object =>
    files.withFile("fstat", fd, (file) => describe(file.stat(), file.metadataHash().lower, bigint!)),
  fsync: (fd: number): void => files.withFile("fsync", fd, (file) => file.sync()),
  fdatasync: (fd: number): void => files.withFile("fdatasync", fd, (file) => file.sync()),
  ftruncate: (fd: number, size: number): void => files.withFile("ftruncate", fd, (file) => file.setSize(BigInt(size))),
  futimes: (fd: number, accessed: number, modified: number): void =>
    files.withFile("futime", fd, (file) => file.setTimes(timestamp(accessed), timestamp(modified))),

  readFile: (target: Target, { flag = "r" }): Buffer => withTarget(target, flag, (fd) => files.read(fd, Infinity)),
  writeFile: writeWith("w"),
  appendFile: writeWith("a"),
  truncate: (file: Path, size: number): void =>
    files.briefly(textOf(file), "r+", (fd) =>
      files.withFile("ftruncate", fd, (opened) => opened.setSize(BigInt(size))),
    ),
  copyFile: (from: Path, to: Path, mode: number): void => copyFile(textOf(from), textOf(to), mode & 1 ? "wx" : "w"),
  cp(from: Path, to: Path, options: Flags): void {
    makeAll(path.dirname(textOf(to)));
    copy(textOf(from), textOf(to), options);
  },

  stat: statWith("stat", FOLLOW),
  lstat: statWith("lstat", NO_FOLLOW),
  exists: (file: Path): boolean => typeOf(textOf(file), FOLLOW) !== undefined,
  access(file: Path, mode: number): void {
    at("access", textOf(file), (directory, rest) => {
      const isFile = directory.statAt(FOLLOW, rest).type === "regular-file";
      if (isFile && mode & 2) directory.openAt(FOLLOW, rest, {}, { write: true })[Symbol.dispose]();
    });
  },
  utimes: timesWith(FOLLOW),
  lutimes: timesWith(NO_FOLLOW),

  readdir(folder: Path, { recursive, withFileTypes }: Flags): object[] {
    const [root, found, below] = [textOf(folder), [] as object[], [""]];
    for (const inner of below) {
      const parentPath = inner ? path.join(root, inner) : root;
      for (const entry of list(parentPath)) {
        found.push(
          withFileTypes
            ? { tag: "dirent", val: { ...entry, parentPath } }
            : { tag: "name", val: path.join(inner, entry.name) },
        );
        if (recursive && entry.fileType === "directory") below.push(path.join(inner, entry.name));
      }
    }
    return found;
  },
  mkdir: (folder: Path, { recursive }: Flags): string | void =>
    recursive
      ? makeAll(textOf(folder))
      : at("mkdir", textOf(folder), (directory, rest) => directory.createDirectoryAt(rest)),
  mkdtemp(prefix: string): string {
    const folder = prefix + crypto.randomUUID().slice(0, 6);
    at("mkdtemp", folder, (directory, rest) => directory.createDirectoryAt(rest));
    return folder;
  },
  rmdir: (folder: Path): void => at("rmdir", textOf(folder), (directory, rest) => directory.removeDirectoryAt(rest)),
  unlink: (file: Path): void => at("unlink", textOf(file), (directory, rest) => directory.unlinkFileAt(rest)),
  rm(file: Path, { force, recursive }: Flags): void {
    const type = typeOf(textOf(file));
    if (type === "directory" && !recursive)
      throw coded("ERR_FS_EISDIR", `Path is a directory: rm returned EISDIR (is a directory) ${textOf(file)}`);
    if (type || !force) remove(textOf(file), type);
  },

  rename: (from: Path, to: Path): void =>
    between("rename", from, to, ([directory, rest], target) => directory.renameAt(rest, ...target)),
  link: (from: Path, to: Path): void =>
    between("link", from, to, ([directory, rest], target) => directory.linkAt(NO_FOLLOW, rest, ...target)),
  symlink: (target: Path, file: Path): void =>
    at("symlink", textOf(file), (directory, rest) => directory.symlinkAt(textOf(target), rest)),
  readlink: (file: Path): string => readlink(textOf(file)),
  realpath(file: Path): string {
    at("realpath", textOf(file), (directory, rest) => directory.statAt(FOLLOW, rest));
    return realpath(path.resolve(textOf(file)));
  },

  chmod: (file: Path, mode: Mode): void =>
    keepMode(
      at("chmod", textOf(file), (directory, rest) => directory.statAt(FOLLOW, rest)),
      mode,
    ),
  fchmod: (fd: number, mode: Mode): void =>
    keepMode(
      files.withFile("fchmod", fd, (file) => file.stat()),
      mode,
    ),
  ...lacking("fs", "chown fchown lchown", NO_PERMISSIONS),
  ...lacking("fs", "glob", "use `readdir` with `recursive`, or the package tinyglobby"),
  ...lacking("fs", "statfs", "run this as a `command` job"),
};
