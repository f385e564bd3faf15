// HTTP/1.1 over a socket, for a request that `wasi:http` cannot carry.

import { coded } from "../../runtime/errors.js";
import type { Exchange, HeaderList, OnHead, RequestHead, ResponseHead } from "../../runtime/exchange.js";
import type { OnDone, OnRead } from "../../runtime/streams.js";
import { Buffer } from "../buffer.js";
import type { Socket } from "../net/socket.js";

const MAX_HEAD_BYTES = 128 * 1024;

const valueOf = (headers: HeaderList, name: string): string | undefined =>
  headers.find(([each]) => each.toLowerCase() === name)?.[1];
const malformed = (what: string): Error => coded("HPE_INVALID_CONSTANT", `Parse Error: ${what}`);

/** The connection serves this one exchange. */
export class SocketExchange implements Exchange {
  #socket: Socket;
  #isChunked: boolean;
  #isOver = false;
  #buffer: Buffer = Buffer.alloc(0);
  #failure?: Error;
  #wake = (): void => {};
  #body?: AsyncGenerator<Uint8Array>;
  #listeners = {
    data: (bytes: Buffer): void => {
      this.#buffer = Buffer.concat([this.#buffer, bytes]);
      this.#socket.pause();
      this.#wake();
    },
    error: (error: Error): void => void (this.#failure = error),
    end: (): void => this.#wake(),
    close: (): void => this.#wake(),
  };

  constructor(socket: Socket, { method, path, headers, hasBody }: RequestHead, onHead: OnHead) {
    this.#socket = socket;
    this.#isChunked = hasBody && valueOf(headers, "content-length") === undefined;
    const framing = Object.entries({ connection: "close", ...(this.#isChunked && { "transfer-encoding": "chunked" }) });
    const lines = [...headers, ...framing.filter(([name]) => !valueOf(headers, name))].map(
      (header) => `${header.join(": ")}\r\n`,
    );
    for (const [event, listener] of Object.entries(this.#listeners)) socket.on(event, listener);
    socket.write(`${method} ${path} HTTP/1.1\r\n${lines.join("")}\r\n`, "latin1");
    this.#report(this.#head(method), onHead);
  }

  /** A write fails when the connection has, and the response then tells why. */
  write(bytes: Uint8Array, done: OnDone): void {
    const parts =
      this.#isChunked && bytes.length > 0
        ? [Buffer.from(`${bytes.length.toString(16)}\r\n`), bytes, Buffer.from("\r\n")]
        : [bytes];
    this.#socket.write(Buffer.concat(parts), () => done());
  }

  end(done: OnDone): void {
    this.#socket.write(this.#isChunked ? "0\r\n\r\n" : "", () => done());
  }

  read(done: OnRead): void {
    this.#report(
      this.#body!.next().then(({ value }) => value),
      done,
    );
  }

  close(): void {
    if (!this.#isOver) this.#socket.destroy();
    this.#isOver = true;
  }

  /** Leaves the socket to another protocol, and returns what has been read of that. */
  detach(): Buffer {
    this.#isOver = true;
    for (const [event, listener] of Object.entries(this.#listeners)) this.#socket.off(event, listener);
    Reflect.set(this.#socket, "readableFlowing", null);
    return this.#buffer;
  }

  #report<T>(outcome: Promise<T>, done: (error: Error | null, value?: T) => void): void {
    const later = (error: Error | null, value?: T): unknown => setImmediate(() => this.#isOver || done(error, value));
    outcome.then((value) => later(null, value), later);
  }

  async #head(method: string): Promise<ResponseHead> {
    const [first = "", ...lines] = (await this.#until("\r\n\r\n")).split("\r\n");
    const [, code, statusText] = /^HTTP\/1\.[01] (\d{3}) ?(.*)$/.exec(first) ?? [];
    if (!code) throw malformed("Expected HTTP/");
    const status = Number(code);
    if (status < 200 && status !== 101) return this.#head(method);
    const headers: HeaderList = lines.map((line) => [line.split(":", 1)[0]!, line.slice(line.indexOf(":") + 1).trim()]);

    const length = method === "HEAD" || status === 204 || status === 304 ? "0" : valueOf(headers, "content-length");
    const isChunked = length !== "0" && /chunked$/i.test(valueOf(headers, "transfer-encoding") ?? "");
    if (length !== undefined && !/^\d+$/.test(length)) throw malformed("Invalid character in Content-Length");
    this.#body = isChunked ? this.#chunks() : this.#bytes(Number(length ?? Infinity));
    return { status, statusText, headers };
  }

  async *#chunks(): AsyncGenerator<Uint8Array> {
    for (let size; (size = parseInt(await this.#until("\r\n"), 16)) !== 0; await this.#until("\r\n")) {
      if (!(size > 0)) throw malformed("Invalid character in chunk size");
      yield* this.#bytes(size);
    }
  }

  /** An infinite count reads to the connection's end. */
  async *#bytes(count: number): AsyncGenerator<Uint8Array> {
    while (count > 0 && (this.#buffer.length > 0 || (await this.#fill(count === Infinity)))) {
      const bytes = this.#buffer.subarray(0, count);
      [this.#buffer, count] = [this.#buffer.subarray(bytes.length), count - bytes.length];
      yield bytes;
    }
  }

  async #until(end: string): Promise<string> {
    let at: number;
    while ((at = this.#buffer.indexOf(end)) < 0) {
      if (this.#buffer.length > MAX_HEAD_BYTES) throw coded("HPE_HEADER_OVERFLOW", "Parse Error: Header overflow");
      await this.#fill(false);
    }
    const text = this.#buffer.toString("latin1", 0, at);
    this.#buffer = this.#buffer.subarray(at + end.length);
    return text;
  }

  /** Returns whether more has come. */
  async #fill(mayEnd: boolean): Promise<boolean> {
    for (const had = this.#buffer.length; this.#buffer.length === had;) {
      if (this.#failure) throw this.#failure;
      if (this.#socket.readableEnded && mayEnd) return false;
      if (this.#socket.readableEnded || this.#socket.destroyed) throw coded("ECONNRESET", "socket hang up");
      this.#socket.resume();
      await new Promise<void>((wake) => (this.#wake = wake));
    }
    return true;
  }
}
