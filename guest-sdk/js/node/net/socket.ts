// `net.Socket`, as a client.

import type { DuplexOptions } from "node:stream";

import { coded, unsupported } from "../../runtime/errors.js";
import type { OnDone } from "../../runtime/streams.js";
import { Buffer, bytesOf } from "../buffer.js";
import { type Address, isIP, resolve } from "./addresses.js";
import { type Connection, dial } from "./connection.js";
import { TimedDuplex } from "./idle.js";

export interface Options extends DuplexOptions {
  host?: string;
  port?: number | string;
  path?: string;
  family?: number;
  timeout?: number;
  keepAlive?: boolean;
  keepAliveInitialDelay?: number;
  lookup?: (
    name: string,
    options: object,
    done: (error: Error | null, found: string | Address[], family?: 4 | 6) => void,
  ) => void;
  localAddress?: string;
  localPort?: number;
  onread?: { buffer: Uint8Array | (() => Uint8Array); callback: (count: number, buffer: Uint8Array) => unknown };
}

/** `(options)`, `(port, host)` or `(path)`, each with more options and a listener after it. */
export function normalize<T extends Options>(args: unknown[]): [T, (() => void)?] {
  const [first, second] = args;
  const isPath = typeof first === "string" && Number.isNaN(Number(first));
  const named =
    typeof first === "object"
      ? {}
      : isPath
        ? { path: first }
        : { port: first, ...(typeof second === "string" && { host: second }) };
  const listener = args.find((each) => typeof each === "function") as () => void;
  return [Object.assign({}, ...args.filter((each) => typeof each === "object"), named), listener];
}

export class Socket extends TimedDuplex {
  connecting = false;
  bytesRead = 0;
  bytesWritten = 0;
  /** The name that it was asked to connect to. A TLS socket over this one verifies it. */
  _host?: string;
  #connection?: Connection;
  /** Whether data may flow. It may not before the connection is there, nor during a handshake. */
  #isOpen = false;
  #wantsData = false;
  #isReading = false;
  #deferred?: () => void;
  #giveUp?: () => void;
  #onread?: Options["onread"];
  #keepAlive?: [enabled: boolean, delay: number];

  constructor(options: Options = {}) {
    const { allowHalfOpen = false, highWaterMark, signal } = options;
    super({ allowHalfOpen, highWaterMark, signal, emitClose: false });
    this.#onread = options.onread;
    if (options.onread) this.resume();
    if (options.keepAlive) this.setKeepAlive(true, options.keepAliveInitialDelay);
  }

  connect(...args: unknown[]): this {
    const [options, listener] = normalize(args);
    const [host, port] = [options.host || "localhost", Number(options.port)];
    if (options.path) throw unsupported(`the Unix socket ${options.path}`, "connect to a host and a port");
    if (options.localAddress || options.localPort)
      throw unsupported("choosing a socket's local address", "leave it out");
    if (!Number.isInteger(port) || port < 0 || port > 65535) {
      throw coded("ERR_SOCKET_BAD_PORT", `Port should be >= 0 and < 65536. Received ${options.port}.`, RangeError);
    }
    if (this.destroyed) (this as unknown as { _undestroy(): void })._undestroy();
    if (listener) this.once("connect", listener);
    [this.connecting, this._host] = [true, host];

    const proceed = (error: Error | null, found: Address[]): void => {
      if (!this.connecting) return;
      const addresses = found?.filter(({ family }) => family === options.family || ![4, 6].includes(options.family!));
      if (error || addresses.length === 0)
        return void this.destroy(error ?? coded("ENOTFOUND", `getaddrinfo ENOTFOUND ${host}`));
      this.#giveUp = dial(host, addresses, port, (error, connection) =>
        connection ? this.adopt(connection) : this.destroy(error!),
      );
    };
    if (!options.lookup || isIP(host)) resolve(host, port, proceed);
    else
      options.lookup(host, { all: true }, (error, found, family) =>
        proceed(error, typeof found === "string" ? [{ address: found, family: family! }] : found),
      );
    return this;
  }

  get pending(): boolean {
    return !this.#connection;
  }

  get readyState(): string {
    if (this.connecting) return "opening";
    return this.readable ? (this.writable ? "open" : "readOnly") : this.writable ? "writeOnly" : "closed";
  }

  get bufferSize(): number {
    return this.writableLength;
  }

  get remoteAddress(): string | undefined {
    return this.#connection?.remote.address;
  }

  get remotePort(): number | undefined {
    return this.#connection?.remote.port;
  }

  get remoteFamily(): string | undefined {
    return this.#connection && `IPv${this.#connection.remote.family}`;
  }

  get localAddress(): string | undefined {
    return this.#connection?.local.address;
  }

  get localPort(): number | undefined {
    return this.#connection?.local.port;
  }

  address(): object {
    return this.#connection ? { ...this.#connection.local, family: this.remoteFamily } : {};
  }

  setKeepAlive(enabled = false, delay = 0): this {
    this.#keepAlive = [Boolean(enabled), delay];
    this.#connection?.adjust((socket) => {
      socket.setKeepAliveEnabled(Boolean(enabled));
      if (delay >= 1000) socket.setKeepAliveIdleTime(BigInt(Math.trunc(delay)) * 1_000_000n);
    });
    return this;
  }

  /** The host never delays a write. */
  setNoDelay(): this {
    return this;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }

  destroySoon(): void {
    this.end(() => this.destroy());
  }

  resetAndDestroy(): this {
    return this.destroy();
  }

  /** Gives the connection to a TLS socket. */
  release(): Connection {
    const connection = this.#connection!;
    connection.input.pause();
    [this.#connection, this.#isOpen] = [undefined, false];
    this.stopTimer();
    return connection;
  }

  protected adopt(connection: Connection): void {
    [this.#connection, this.connecting] = [connection, false];
    if (this.#keepAlive) this.setKeepAlive(...this.#keepAlive);
    this.noteActivity();
    this.connected(connection);
  }

  protected connected(_connection: Connection): void {
    this.open();
    this.emit("connect");
    this.emit("ready");
  }

  protected open(): void {
    const deferred = this.#deferred;
    [this.#isOpen, this.#deferred] = [true, undefined];
    deferred?.();
    // Node reads from the start, so that it sees the peer's end though nobody listens for data.
    if (this.#wantsData) this._read();
    else this.read(0);
  }

  override _read(): void {
    this.#wantsData = true;
    if (!this.#isOpen || this.#isReading) return;
    this.#isReading = true;
    this.#connection!.input.read((error, bytes) => {
      this.#wantsData = this.#isReading = false;
      if (error) return void this.destroy(error);
      this.noteActivity();
      this.bytesRead += bytes?.length ?? 0;
      this.push(bytes ? bytesOf(bytes) : null);
      if (!bytes) this.read(0);
    });
  }

  override _write(bytes: Buffer, _encoding: string, done: OnDone): void {
    if (!this.connecting && !this.#connection) return done(coded("ERR_SOCKET_CLOSED", "Socket is closed"));
    if (!this.#isOpen) return void (this.#deferred = () => this._write(bytes, "", done));
    this.noteActivity();
    this.bytesWritten += bytes.length;
    this.#connection!.output.write(bytes, done);
  }

  override _writev(writes: { chunk: Buffer }[], done: OnDone): void {
    this._write(Buffer.concat(writes.map(({ chunk }) => chunk)), "", done);
  }

  override _final(done: OnDone): void {
    if (!this.#isOpen && (this.connecting || this.#connection)) return void (this.#deferred = () => this._final(done));
    this.#connection?.adjust((socket) => socket.shutdown("send"));
    done();
  }

  override _destroy(error: Error | null, done: OnDone): void {
    this.#giveUp?.();
    this.#connection?.close();
    this.stopTimer();
    this.#giveUp = this.#connection = this.#deferred = undefined;
    this.connecting = this.#isOpen = this.#isReading = false;
    done(error);
    setImmediate(() => this.emit("close", error !== null));
  }

  /** With the option `onread`, data goes into its owner's buffer and to no listener. */
  override emit(event: string | symbol, ...args: any[]): boolean {
    if (event !== "data" || !this.#onread) return super.emit(event, ...args);
    const { buffer, callback } = this.#onread;
    let bytes: Buffer = args[0];
    while (bytes.length > 0 && !this.isPaused() && !this.destroyed) {
      const target = typeof buffer === "function" ? buffer() : buffer;
      const count = bytes.copy(target);
      bytes = bytes.subarray(count);
      if (callback.call(this, count, target) === false) this.pause();
    }
    if (bytes.length > 0) this.unshift(bytes);
    return true;
  }
}

/** As on Node, it may be called without `new`. */
export const callable = <T extends new (...args: any[]) => object>(kind: T): T =>
  new Proxy(kind, { apply: (target, _this, args) => new target(...args) });

/** Starts to connect a new socket. */
export function start<T extends Socket>(socket: T, options: Options): T {
  if (options.timeout) socket.setTimeout(options.timeout);
  return socket.connect(options);
}
