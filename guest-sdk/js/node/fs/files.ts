// Open files, by number.

import type { Descriptor } from "wasi:filesystem/preopens@0.2.0";

import { coded } from "../../runtime/errors.js";
import { Buffer } from "../buffer.js";
import { inPieces, PIECE_BYTES } from "../pieces.js";
import { writeStandard } from "../stdio.js";
import { at, FOLLOW, refuse, syscall } from "./system.js";

const [WRITE_ONLY, READ_WRITE, CREATE, EXCLUSIVE, TRUNCATE, APPEND, DIRECTORY] = [
  1, 2, 0o100, 0o200, 0o1000, 0o2000, 0o200000,
];

interface File {
  descriptor: Descriptor;
  position: bigint;
  appends: boolean;
}

const files = new Map<number, File>();
/** The first three are the standard streams. */
let lastNumber = 2;

function bitsOf(flags: string): number {
  if (!/^(rs?|s?r|[wa]x?|x[wa]|as|sa)\+?$/.test(flags))
    throw coded("ERR_INVALID_ARG_VALUE", `The argument 'flags' is invalid. Received '${flags}'`, TypeError);
  const writing = flags.includes("r")
    ? 0
    : CREATE | (flags.includes("a") ? APPEND : TRUNCATE) | (flags.includes("x") ? EXCLUSIVE : 0);
  return writing | (flags.includes("+") ? READ_WRITE : writing && WRITE_ONLY);
}

export function open(file: string, flags: string | number): number {
  const bits = typeof flags === "string" ? bitsOf(flags) : flags;
  const has = (bit: number): boolean => (bits & bit) !== 0;
  const how = { create: has(CREATE), directory: has(DIRECTORY), exclusive: has(EXCLUSIVE), truncate: has(TRUNCATE) };
  const access = { read: !has(WRITE_ONLY), write: has(WRITE_ONLY | READ_WRITE) };
  const descriptor = at("open", file, (directory, rest) => directory.openAt(FOLLOW, rest, how, access));
  files.set(++lastNumber, { descriptor, position: 0n, appends: has(APPEND) });
  return lastNumber;
}

export function withFile<T>(name: string, fd: number, work: (descriptor: Descriptor, file: File) => T): T {
  return syscall(name, [], () => {
    const file = files.get(fd) ?? refuse("bad-descriptor");
    return work(file.descriptor, file);
  });
}

export function close(fd: number): void {
  withFile("close", fd, (descriptor) => descriptor[Symbol.dispose]());
  files.delete(fd);
}

/** Opens the file for the work alone. */
export function briefly<T>(file: string, flags: string | number, work: (fd: number) => T): T {
  const fd = open(file, flags);
  try {
    return work(fd);
  } finally {
    close(fd);
  }
}

/** Less than `length` only at the end. Without a position, it moves the file's own. */
export function read(fd: number, length: number, position?: bigint): Buffer {
  return withFile("read", fd, (descriptor, file) => {
    if (descriptor.stat().type === "directory") refuse("is-directory");
    const pieces: Uint8Array[] = [];
    let offset = position ?? file.position;
    for (let left = length; left > 0;) {
      const [piece] = descriptor.read(BigInt(Math.min(left, PIECE_BYTES)), offset);
      if (piece.length === 0) break;
      pieces.push(piece);
      [left, offset] = [left - piece.length, offset + BigInt(piece.length)];
    }
    if (position === undefined) file.position = offset;
    return Buffer.concat(pieces);
  });
}

export function write(fd: number, bytes: Uint8Array, position?: bigint): number {
  if (fd === 1 || fd === 2) writeStandard(fd, bytes);
  else {
    withFile("write", fd, (descriptor, file) => {
      let offset = file.appends ? descriptor.stat().size : (position ?? file.position);
      for (let piece of inPieces(bytes)) {
        for (let count: bigint; piece.length > 0; offset += count, piece = piece.subarray(Number(count)))
          count = descriptor.write(piece, offset);
      }
      if (position === undefined) file.position = offset;
    });
  }
  return bytes.length;
}
