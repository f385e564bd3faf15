// `http.ClientRequest`. It goes through `wasi:http`, and so needs only `allow.http`, unless it asks for something that
// takes a socket of its own.

import { Duplex, Writable } from "node:stream";

import { abortError, coded, unsupported } from "../../runtime/errors.js";
import { type Exchange, type HeaderList, HostExchange, type OnHead, type RequestHead } from "../../runtime/exchange.js";
import type { OnDone } from "../../runtime/streams.js";
import { Buffer, bytesOf } from "../buffer.js";
import { checkServerIdentity } from "../net/certificates.js";
import { TimedDuplex } from "../net/idle.js";
import type { Socket } from "../net/socket.js";
import { type Agent, Limiter } from "./agent.js";
import { IncomingMessage } from "./response.js";
import { SocketExchange } from "./wire.js";

type Value = string | number | readonly string[];
export type Options = Record<string, any>;

const TOKEN = /^[\^_`a-zA-Z\-0-9!#$%&'*+.|~]+$/;
const BODILESS = /^(GET|HEAD|DELETE|OPTIONS|TRACE|CONNECT)$/;
/** The options that the host's HTTP client has no place for. */
const SOCKET_OPTIONS = ["createConnection", "lookup", "localAddress", "socketPath"];
const TLS_OPTIONS = ["ca", "cert", "key", "pfx", "secureContext", "checkServerIdentity"];

export function validateHeaderName(name: unknown, label = "Header name"): void {
  if (typeof name === "string" && TOKEN.test(name)) return;
  throw coded("ERR_INVALID_HTTP_TOKEN", `${label} must be a valid HTTP token ["${name}"]`, TypeError);
}

export function validateHeaderValue(name: string, value: unknown): void {
  if (value === undefined)
    throw coded("ERR_HTTP_INVALID_HEADER_VALUE", `Invalid value "undefined" for header "${name}"`, TypeError);
  if (/[^\t\x20-\x7e\x80-\xff]/.test(String(value)))
    throw coded("ERR_INVALID_CHAR", `Invalid character in header content ["${name}"]`, TypeError);
}

/** Stands for the host's connection, since clients set timeouts on a request's socket and wait for its events. */
class HostSocket extends TimedDuplex {
  connecting = false;

  constructor(readonly encrypted: boolean) {
    super({ read() {} });
  }

  setKeepAlive = (): this => this;
  setNoDelay = (): this => this;
  ref = (): this => this;
  unref = (): this => this;

  override _destroy(error: Error | null, done: OnDone): void {
    this.stopTimer();
    done(error);
  }
}

export class ClientRequest extends Writable {
  readonly method: string;
  readonly host: string;
  readonly protocol: string;
  readonly agent: Agent;
  path: string;
  socket: Socket | HostSocket | null = null;
  res: IncomingMessage | null = null;
  headersSent = false;
  aborted = false;
  reusedSocket = false;
  #options: Options;
  #authority: string;
  #headers = new Map<string, [name: string, value: Value]>();
  #exchange?: Exchange;
  #hasBody = true;
  #isAdmitted = false;
  #hasHead = false;
  #isUpgraded = false;
  #deferred?: () => void;
  #cleanUps: (() => void)[] = [];

  constructor(options: Options, usualAgent: Agent) {
    super({ autoDestroy: false });
    this.agent = options.agent || usualAgent;
    this.protocol = options.protocol || usualAgent.protocol;
    if (this.protocol !== usualAgent.protocol && this.protocol !== options.agent?.protocol) {
      throw coded(
        "ERR_INVALID_PROTOCOL",
        `Protocol "${this.protocol}" not supported. Expected "${usualAgent.protocol}"`,
        TypeError,
      );
    }
    validateHeaderName(options.method || "GET", "Method");
    this.method = (options.method || "GET").toUpperCase();
    this.host = options.hostname || options.host || "localhost";
    this.path = options.path || "/";
    if (/[^\x21-\xff]/.test(this.path))
      throw coded("ERR_UNESCAPED_CHARACTERS", "Request path contains unescaped characters", TypeError);

    const usualPort = this.protocol === "https:" ? 443 : 80;
    const port = Number(options.port || options.defaultPort || usualPort);
    this.#authority =
      (/^[^[]*:.*:/.test(this.host) ? `[${this.host}]` : this.host) + (port === usualPort ? "" : `:${port}`);
    this.#options = {
      ...options,
      ...this.agent.options,
      host: this.host,
      port,
      path: options.socketPath,
      signal: undefined,
    };
    this.#options.timeout = options.timeout ?? this.agent.options?.timeout;

    const { headers = {}, auth, signal } = options;
    if (!Array.isArray(headers))
      for (const [name, value] of Object.entries<Value>(headers ?? {})) this.setHeader(name, value);
    else for (let at = 0, flat = headers.flat(); at < flat.length; at += 2) this.appendHeader(flat[at], flat[at + 1]);
    if (!this.hasHeader("host")) this.setHeader("Host", this.#authority);
    if (auth && !this.hasHeader("authorization"))
      this.setHeader("Authorization", `Basic ${Buffer.from(auth).toString("base64")}`);

    const abort = (): unknown => this.destroy(abortError(signal.reason));
    signal?.addEventListener("abort", abort);
    this.#cleanUps.push(Limiter.of(this.agent, this.#authority).admit(() => this.destroyed || this.#connect()));
    this.#cleanUps.push(() => signal?.removeEventListener("abort", abort));
    if (signal?.aborted) abort();
  }

  get connection(): ClientRequest["socket"] {
    return this.socket;
  }

  get finished(): boolean {
    return this.writableEnded;
  }

  setHeader(name: string, value: Value): this {
    if (this.headersSent) throw coded("ERR_HTTP_HEADERS_SENT", "Cannot set headers after they are sent to the client");
    validateHeaderName(name);
    validateHeaderValue(name, value);
    this.#headers.set(name.toLowerCase(), [name, value]);
    return this;
  }

  appendHeader(name: string, value: Value): this {
    return this.setHeader(name, this.hasHeader(name) ? [this.getHeader(name)!, value].flat().map(String) : value);
  }

  removeHeader(name: string): void {
    this.#headers.delete(name.toLowerCase());
  }

  hasHeader(name: string): boolean {
    return this.#headers.has(name.toLowerCase());
  }

  getHeader(name: string): Value | undefined {
    return this.#headers.get(name.toLowerCase())?.[1];
  }

  getHeaders(): Record<string, Value> {
    return Object.fromEntries(Array.from(this.#headers, ([name, [, value]]) => [name, value]));
  }

  getHeaderNames(): string[] {
    return [...this.#headers.keys()];
  }

  getRawHeaderNames(): string[] {
    return Array.from(this.#headers.values(), ([name]) => name);
  }

  flushHeaders(): void {
    this.write(Buffer.alloc(0));
  }

  setTimeout(delay: number, listener?: () => void): this {
    if (listener) this.once("timeout", listener);
    this.#options.timeout = delay;
    this.socket?.setTimeout(delay);
    return this;
  }

  /** These two concern the connection, which is the host's. */
  setNoDelay(): void {}
  setSocketKeepAlive(): void {}

  abort(): void {
    if (!this.aborted) process.nextTick(() => this.emit("abort"));
    this.aborted = true;
    this.destroy();
  }

  /** A body that is given whole is sent with its length. */
  override end(...args: any[]): this {
    if (!this.headersSent && !this.writableEnded && this.writableLength === 0) {
      const [data, encoding] = args.filter((each) => typeof each !== "function");
      const length = data ? bytesOf(data, encoding).length : 0;
      const isFramed = this.hasHeader("content-length") || this.hasHeader("transfer-encoding");
      if (!isFramed && (length > 0 || !BODILESS.test(this.method))) this.setHeader("Content-Length", length);
      this.#hasBody = length > 0;
    }
    return super.end(...args);
  }

  /** For the response's `_read`. */
  readBody(): void {
    const response = this.res!;
    this.#exchange?.read((error, bytes) => {
      if (error)
        return void response.destroy(error.message.includes("ECONNRESET") ? coded("ECONNRESET", "aborted") : error);
      this.#noteActivity();
      if (bytes) return void response.push(bytesOf(bytes));
      response.complete = true;
      this.#release();
      response.push(null);
    });
  }

  override _write(bytes: Buffer, _encoding: string, done: OnDone): void {
    this.#send((exchange) => exchange.write(bytes, done), done);
  }

  override _final(done: OnDone): void {
    this.#send((exchange) => exchange.end(done), done);
  }

  override _destroy(error: Error | null, done: OnDone): void {
    this.#release();
    if (!this.#isUpgraded) this.socket?.destroy();
    if (this.res && !this.res.complete) this.res.destroy(coded("ECONNRESET", "aborted"));
    const isSilent = this.#hasHead || (this.aborted && !this.socket);
    done(error ?? (isSilent ? null : coded("ECONNRESET", "socket hang up")));
  }

  #release(): void {
    this.#exchange?.close();
    if (this.socket instanceof HostSocket) this.socket.setTimeout(0);
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp();
  }

  #noteActivity(): void {
    if (this.socket instanceof HostSocket) this.socket.noteActivity();
  }

  /** Why the request cannot go through the host's HTTP client, if it cannot. */
  #needForSocket(): string | undefined {
    const [options, secure] = [this.#options, this.protocol === "https:"];
    const host = String(this.getHeader("host") ?? this.#authority).replace(secure ? /:443$/ : /:80$/, "");
    if (this.agent.connect) return "a proxy agent";
    if (this.method === "CONNECT" || this.hasHeader("upgrade")) return "an upgrade";
    if (!this.path.startsWith("/")) return "a proxy";
    if (host.toLowerCase() !== this.#authority.toLowerCase()) return "a Host header of its own";
    if (secure && options.rejectUnauthorized === false) return "`rejectUnauthorized: false`";
    const option = [...SOCKET_OPTIONS, ...(secure ? TLS_OPTIONS : [])].find(
      (name) => options[name] && options[name] !== checkServerIdentity,
    );
    return option && `the option \`${option}\``;
  }

  #connect(): void {
    const need = this.#needForSocket();
    if (!need) return this.#attach(new HostSocket(this.protocol === "https:"));
    const explain = (error: Error & { code?: string }): void => {
      if (error.code === "EACCES") error.message += `; a request with ${need} takes a socket of its own`;
    };
    this.#openSocket().then(
      (socket) => setImmediate(() => this.#attach(socket.prependListener("error", explain))),
      (error) => this.destroy(error),
    );
  }

  async #openSocket(): Promise<Socket> {
    const options = { ...this.#options, secureEndpoint: this.protocol === "https:" };
    const through = (await this.agent.connect?.(this, options)) ?? this.agent;
    if (through instanceof Duplex)
      return (through as Socket).on("error", (error) => this.#hasHead || this.destroy(error));
    const create = this.#options.createConnection ?? through.createConnection?.bind(through);
    if (!create) throw unsupported("this kind of HTTP agent", "leave it out; the host honours HTTPS_PROXY");
    return new Promise((resolve, reject) => {
      const socket = create(options, (error: Error | null, made?: Socket) =>
        error ? reject(error) : made && resolve(made),
      );
      if (socket) resolve(socket.on("error", (error: Error) => this.#hasHead || this.destroy(error)));
    });
  }

  #attach(socket: Socket | HostSocket): void {
    if (this.destroyed) return void socket.destroy();
    this.socket = socket;
    socket.on("timeout", () => [this, this.res].forEach((each) => each?.emit("timeout")));
    if (socket instanceof HostSocket)
      socket.on("error", (error) => this.destroy(error)).on("close", () => this.destroy());
    if (this.#options.timeout) socket.setTimeout(this.#options.timeout);
    this.emit("socket", socket);
    this.#isAdmitted = true;
    this.#deferred?.();
    // The interim response is not waited for, which the protocol allows.
    if (/100-continue/i.test(String(this.getHeader("expect")))) this.emit("continue");
  }

  /** Sends the head if it has not gone, and then does the step. */
  #send(step: (exchange: Exchange) => void, done: OnDone): void {
    this.headersSent = true;
    if (this.destroyed) return done();
    if (!this.#isAdmitted) return void (this.#deferred = () => this.#send(step, done));
    this.#noteActivity();
    step((this.#exchange ??= this.#start()));
  }

  #start(): Exchange {
    const headers = [...this.#headers].flatMap(([key, [name, value]]): HeaderList => {
      const values = [value].flat().map(String);
      return (key === "cookie" ? [values.join("; ")] : values).map((each) => [name, each]);
    });
    const { method, path } = this;
    const head: RequestHead = {
      method,
      path,
      headers,
      secure: this.protocol === "https:",
      authority: this.#authority,
      hasBody: this.#hasBody,
    };
    return this.socket instanceof HostSocket
      ? new HostExchange(head, this.#receive)
      : new SocketExchange(this.socket!, head, this.#receive);
  }

  #receive: OnHead = (error, head) => {
    if (!head) return void this.destroy(error!);
    this.#hasHead = true;
    this.#noteActivity();
    const response = (this.res = new IncomingMessage(this, head));
    const event = this.method === "CONNECT" ? "connect" : head.status === 101 && "upgrade";
    if (event && this.#exchange instanceof SocketExchange) {
      response.complete = true;
      this.#isUpgraded = this.emit(event, response, this.socket, this.#exchange.detach());
      return void this.destroy();
    }
    if (!this.emit("response", response)) response.resume();
    // A short body is read though nobody asks for it, which frees its connection.
    response.read(0);
  };
}
