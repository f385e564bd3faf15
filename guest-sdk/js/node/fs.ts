// `node:fs`, which is jco's on `fs/host.ts`, with streams of its own and what jco leaves out of `fs.promises`.

import fs from "@bytecodealliance/jco-std/wasi/0.2.x/node/24.x.x/fs";

import { ReadStream, WriteStream } from "./fs/streams.js";

type Source = Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

const promises = fs.promises as unknown as typeof import("node:fs/promises");

for (const [name, usual] of [
  ["writeFile", "w"],
  ["appendFile", "a"],
] as const) {
  const writeWhole = promises[name];
  /** It also takes a `FileHandle`, and data from a stream. */
  const write = async (target: any, data: any, options?: any): Promise<void> => {
    if (typeof data === "string" || ArrayBuffer.isView(data))
      return writeWhole(target.fd ?? target, data as string, options);
    const file = target.fd === undefined ? await promises.open(target, options?.flag ?? usual) : target;
    try {
      for await (const piece of data as Source) await writeWhole(file.fd, piece, options);
    } finally {
      if (file !== target) await file.close();
    }
  };
  Object.assign(promises, { [name]: write });
}

export default { ...fs, ReadStream, WriteStream, createReadStream: ReadStream, createWriteStream: WriteStream };
