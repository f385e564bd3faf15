// `fs.ReadStream` and `fs.WriteStream`. graceful-fs, on which fs-extra and archiver rest, inherits from them with
// `apply`, so they cannot be classes as jco's are.

import { Readable, Writable } from "node:stream";

import type { OnDone } from "../../runtime/streams.js";
import { bytesOf } from "../buffer.js";
import { fileURLToPath } from "../url.js";
import * as files from "./files.js";

type Options = Record<string, any>;
type Stream = Readable &
  Writable & {
    path: unknown;
    fd: number | null;
    flags: string;
    pos?: number;
    left: number;
    bytesRead: number;
    bytesWritten: number;
  };

function attempt(done: OnDone, work: () => void): void {
  try {
    work();
  } catch (error) {
    return done(error as Error);
  }
  done();
}

/** Where the next read or write goes, if the stream has a `start`. */
function advance(stream: Stream, count: number): bigint | undefined {
  if (stream.pos === undefined) return undefined;
  stream.pos += count;
  return BigInt(stream.pos - count);
}

function kind(
  parent: typeof Readable | typeof Writable,
  usualFlags: string,
  methods: object,
): (path: unknown, options?: Options | string) => Stream {
  function FileStream(this: unknown, path: unknown, given?: Options | string): Stream {
    const stream: Stream = this instanceof FileStream ? this : Object.create(FileStream.prototype);
    const {
      fd,
      flags = usualFlags,
      start,
      end = Infinity,
      autoClose = true,
      ...rest
    }: Options = typeof given === "string" ? { encoding: given } : { ...given };
    Object.assign(stream, {
      path,
      fd: fd?.fd ?? fd ?? null,
      flags,
      pos: start,
      left: end + 1 - (start ?? 0),
      bytesRead: 0,
      bytesWritten: 0,
    });
    Reflect.apply(parent, stream, [
      { ...rest, defaultEncoding: parent === Writable ? rest.encoding : undefined, autoDestroy: autoClose },
    ]);
    return stream;
  }
  FileStream.prototype = Object.assign(Object.create(parent.prototype), methods, {
    constructor: FileStream,
    _construct(this: Stream, done: OnDone): void {
      if (this.fd !== null) return done();
      attempt(
        done,
        () =>
          (this.fd = files.open(
            this.path instanceof URL ? fileURLToPath(this.path) : bytesOf(this.path, "utf8", "path").toString(),
            this.flags,
          )),
      );
      if (this.fd === null) return;
      this.emit("open", this.fd);
      this.emit("ready");
    },
    _destroy(this: Stream, error: Error | null, done: OnDone): void {
      attempt(
        (failure) => done(error ?? failure),
        () => this.fd !== null && this.fd > 2 && files.close(this.fd),
      );
      this.fd = null;
    },
    close(this: Stream, done?: () => void): void {
      if (done && this.closed) process.nextTick(done);
      else if (done) this.once("close", done);
      if (parent === Writable) this.end();
      else this.destroy();
    },
  });
  Object.defineProperty(FileStream.prototype, "pending", {
    get(this: Stream): boolean {
      return this.fd === null;
    },
  });
  return FileStream;
}

export const ReadStream = kind(Readable, "r", {
  _read(this: Stream, size: number): void {
    const length = Math.min(size, this.left);
    const bytes = files.read(this.fd!, length, advance(this, length));
    [this.left, this.bytesRead] = [this.left - bytes.length, this.bytesRead + bytes.length];
    this.push(bytes.length > 0 ? bytes : null);
  },
});

export const WriteStream = kind(Writable, "w", {
  _write(this: Stream, bytes: Buffer, _encoding: string, done: OnDone): void {
    attempt(done, () => (this.bytesWritten += files.write(this.fd!, bytes, advance(this, bytes.length))));
  },
});
